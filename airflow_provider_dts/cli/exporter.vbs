' Saves a SQL Server's DTS packages and Agent jobs for airflow-provider-dts. It runs no package and changes
' nothing on the server. `dts exporter` wrote this file.
'
'   cscript export.vbs FOLDER [/server:NAME] [/user:LOGIN] [/files:FOLDER]
'
' It needs VBScript 5.5, which Windows has had since XP, and Windows 2000 since Internet Explorer 5.5.
Option Explicit

' The properties that have an effect. One that ends in ? is not offered by every provider.
Const OF_PACKAGE = "Name Description FailOnError MaxConcurrentSteps ExplicitGlobalVariables UseTransaction AutoCommitTransaction TransactionIsolationLevel LogFileName LogToSQLServer LogServerName LogServerUserName FailPackageOnLogFailure"
Const OF_CONNECTION = "Name Description ID Reusable DataSource? Catalog? UserID? ConnectionTimeout? UDLPath"
Const OF_PROVIDER = "|Data Source|Initial Catalog|User ID|Extended Properties|File Format|File Type|Row Delimiter|Column Delimiter|Column Lengths|Column Names|Text Qualifier|Skip Rows|First Row Column Name|Text Qualifier Col Mask: 0=no, 1=yes, e.g. 0101|"
Const OF_STEP = "Name Description TaskName DisableStep FailPackageOnError CloseConnection ExecuteInMainThread JoinTransactionIfPresent CommitSuccess RollbackFailure IsPackageDSORowset"
Const OF_SCRIPT = "ActiveXScript ScriptLanguage FunctionName AddGlobalVariables"
Const OF_ROWS = "SourceConnectionID SourceObjectName SourceSQLStatement InputGlobalVariableNames DestinationConnectionID DestinationObjectName DestinationSQLStatement FirstRow LastRow MaximumErrorCount ExceptionFileName ExceptionFileColumnDelimiter ExceptionFileRowDelimiter ExceptionFileTextQualifier ExceptionFileOptions"
Const SECRET_NAME = {secret_name}
Const TRUSTED_LOGIN = 256
Const FROM_GLOBAL = 2
Const FROM_CONSTANT = 4

Dim disk, expressions, target, server, login, password, flags, sqlLanguage
Dim report, children, lines, place, passwordRules, secretGlobals, secretValues, saved, failures

Set disk = CreateObject("Scripting.FileSystemObject")
Set expressions = NewList()
Set report = NewList()
Set children = NewList()
Set secretValues = NewList()
passwordRules = NewPasswordRules()
saved = 0
failures = 0
Main

Sub Main()
    Dim index, argument, files
    If ScriptEngineMajorVersion * 10 + ScriptEngineMinorVersion < 55 Then
        Quit "This needs VBScript 5.5 or later. Install Windows Script 5.6, or run it on another machine with /server."
    End If
    For index = 0 To WScript.Arguments.Count - 1
        argument = WScript.Arguments.Item(index)
        Select Case LCase(Left(argument, InStr(argument, ":")))
            Case "/server:": server = Mid(argument, 9)
            Case "/user:": login = Mid(argument, 7)
            Case "/files:": files = Mid(argument, 8)
            Case Else
                If target <> "" Or Pattern("^/[^/]*$").Test(argument) Then Quit "Unknown argument: " & argument
                target = argument
        End Select
    Next
    If target = "" Then Quit "Usage: cscript export.vbs FOLDER [/server:NAME] [/user:LOGIN] [/files:FOLDER]"
    If Not disk.FolderExists(target) Then disk.CreateFolder target
    If disk.GetFolder(target).Files.Count > 0 Then Quit target & " is not empty. Name a new folder."
    If server = "" And files = "" Then server = "(local)"
    flags = TRUSTED_LOGIN
    If login <> "" Then
        WScript.Echo "Password of " & login & ":"
        password = WScript.StdIn.ReadLine
        flags = 0
    End If

    On Error Resume Next
    If server <> "" Then
        SaveStoredPackages
        NoteFailure "The packages of " & server
        SaveJobs
        NoteFailure "The jobs of " & server
    End If
    If files <> "" Then
        SaveFolder files, disk.BuildPath(target, "files")
        NoteFailure files
    End If
    SaveSettings
    NoteFailure "The settings"
    On Error GoTo 0
    Tell "Saved " & saved & " package(s). " & failures & " item(s) could not be saved."
    SaveLines disk.BuildPath(target, "export-report.txt"), report
    WScript.Quit Sgn(failures)
End Sub

' Finding the packages

Sub SaveStoredPackages()
    Dim store, info
    Set store = CreateObject("DTS.Application").GetPackageSQLServer(server, CStr(login), CStr(password), flags)
    For Each info In store.EnumPackageInfos("", True, "")
        TryPackage info, "", target, info.Name
    Next
End Sub

Sub SaveFolder(path, destination)
    Dim item
    For Each item In disk.GetFolder(path).Files
        If LCase(disk.GetExtensionName(item.Name)) = "dts" Then TryFile item.Path, destination
    Next
    For Each item In disk.GetFolder(path).SubFolders
        On Error Resume Next
        SaveFolder item.Path, disk.BuildPath(destination, item.Name)
        NoteFailure item.Path
        On Error GoTo 0
    Next
End Sub

Sub TryFile(path, destination)
    On Error Resume Next
    SaveFile path, destination
    NoteFailure path
End Sub

' A file may hold several packages, and several versions of each.
Sub SaveFile(path, destination)
    Dim held, info, stem
    Set held = NewList()
    For Each info In CreateObject("DTS.Package2").GetSavedPackageInfos(path)
        If Not held.Exists(info.PackageID) Then held.Add info.PackageID, info
    Next
    For Each info In held.Items
        stem = disk.GetBaseName(path)
        If held.Count > 1 Then stem = stem & " - " & info.PackageName
        TryPackage info, path, destination, stem
    Next
End Sub

Sub TryPackage(info, path, folder, stem)
    On Error Resume Next
    SavePackage info, path, folder, stem
    NoteFailure Trim(stem & " " & path)
End Sub

Sub SavePackage(info, path, folder, stem)
    Dim package, file
    Set package = CreateObject("DTS.Package2")
    If path = "" Then
        package.LoadFromSQLServer server, CStr(login), CStr(password), flags, "", info.PackageID, "", info.Name
    Else
        package.LoadFromStorageFile path, "", info.PackageID
    End If
    WritePackage package
    file = UnusedFile(folder, stem)
    SaveLines file, lines
    If path = "" Then Add children, "  " & YamlText(info.PackageID) & ": " & YamlText(disk.GetFileName(file))
    saved = saved + 1
    WScript.Echo "Saved " & file
    package.UnInitialize
End Sub

' Writing a package, as Visual Basic that builds it again

Sub WritePackage(package)
    Dim item, constraint, owner
    Set lines = NewList()
    owner = package.Name
    If package.Steps.Count = 0 Then Err.Raise 5, "", "It has no steps."
    FindSecretGlobals package
    Add lines, "Option Explicit"
    Add lines, "Public goPackage As New DTS.Package2"
    Add lines, "Private Sub Main()"
    Add lines, "Dim oGlobal, oConnection, oStep, oLink, oTask, oCustomTask, oTransformation, oColumn, oItem"
    place = owner
    WriteProperties "goPackage", package, OF_PACKAGE
    WriteGlobals "goPackage.GlobalVariables", package.GlobalVariables
    For Each item In package.Connections
        place = owner & ", connection " & item.Name
        WriteConnection item
    Next
    For Each item In package.Steps
        place = owner & ", step " & item.Name
        Begin "oStep", "goPackage.Steps", ""
        WriteProperties "oStep", item, OF_STEP
        If item.ActiveXScript <> "" Then WriteProperties "oStep", item, OF_SCRIPT
        For Each constraint In item.PrecedenceConstraints
            Begin "oLink", "oStep.PrecedenceConstraints", Literal(constraint.StepName)
            WriteProperties "oLink", constraint, "PrecedenceBasis Value"
            Add lines, "oStep.PrecedenceConstraints.Add oLink"
        Next
        Add lines, "goPackage.Steps.Add oStep"
    Next
    For Each item In package.Tasks
        place = owner & ", task " & item.Name
        WriteTask item
    Next
    Add lines, "End Sub"
    place = ""
End Sub

Sub WriteConnection(connection)
    Dim item
    Begin "oConnection", "goPackage.Connections", Literal(connection.ProviderID)
    For Each item In connection.ConnectionProperties
        If InStr(1, OF_PROVIDER, "|" & item.Name & "|", vbTextCompare) > 0 Then
            Assign "oConnection.ConnectionProperties(" & Literal(item.Name) & ")", item.Value
        End If
    Next
    WriteProperties "oConnection", connection, OF_CONNECTION
    Add lines, "goPackage.Connections.Add oConnection"
End Sub

Sub WriteGlobals(collection, globals)
    Dim item
    For Each item In globals
        Begin "oGlobal", collection, Literal(item.Name)
        If IsObject(item.Value) Then
            ' A rowset that the last run left behind.
        ElseIf IsNull(item.Value) Or Len(item.Value) = 0 Then
            Add lines, "oGlobal.Value = " & Literal(item.Value)
        ElseIf IsSecret(item) Then
            Add lines, "oGlobal.Value = """""
            NotePassword "the global " & item.Name
        Else
            Assign "oGlobal.Value", item.Value
        End If
        Add lines, collection & ".Add oGlobal"
    Next
End Sub

Function KindOf(task)
    KindOf = LCase(Pattern("^(DTS\.)?(DTS)?([a-z]+)2?(\.\d+)?$").Replace(task.CustomTaskID, "$3"))
End Function

Sub WriteTask(task)
    Dim own, names
    Set own = task.CustomTask
    Begin "oTask", "goPackage.Tasks", Literal(task.CustomTaskID)
    Add lines, "Set oCustomTask = oTask.CustomTask"
    WriteProperties "oCustomTask", task, "Name Description"
    Select Case KindOf(task)
        Case "activescripttask"
            names = OF_SCRIPT
        Case "executesqltask"
            names = "ConnectionID SQLStatement CommandTimeout InputGlobalVariableNames OutputGlobalVariableNames OutputAsRecordset"
        Case "datapumptask"
            names = "UseFastLoad FastLoadOptions InsertCommitSize AllowIdentityInserts DataPumpOptions"
            WriteRows own
        Case "datadrivenquerytask"
            names = "InsertQuery UpdateQuery DeleteQuery UserQuery"
            WriteRows own
            WriteColumns "oCustomTask.InsertQueryColumns", own.InsertQueryColumns
            WriteColumns "oCustomTask.UpdateQueryColumns", own.UpdateQueryColumns
            WriteColumns "oCustomTask.DeleteQueryColumns", own.DeleteQueryColumns
            WriteColumns "oCustomTask.UserQueryColumns", own.UserQueryColumns
        Case "bulkinserttask"
            names = "ConnectionID DestinationTableName DataFile DataFileType FieldTerminator RowTerminator FormatFile Codepage FirstRow LastRow BatchSize MaximumErrors CheckConstraints KeepIdentity KeepNulls TableLock"
        Case "executepackagetask"
            names = "PackageName FileName PackageID VersionID InputGlobalVariableNames"
            WriteGlobals "oCustomTask.GlobalVariables", own.GlobalVariables
        Case "createprocesstask"
            names = "ProcessCommandLine SuccessReturnCode Timeout TerminateProcessAfterTimeout FailPackageOnTimeout"
        Case "sendmailtask"
            names = "Profile ToLine CCLine Subject MessageText FileAttachments"
        Case "ftptask"
            names = "SourceLocation SourceSite SourceUsername SourceFilename DestSite NonOverwritable NumRetriesOnSource"
        Case "transferobjectstask"
            names = "SourceServer SourceDatabase SourceLogin DestinationServer DestinationDatabase DestinationLogin CopyAllObjects CopySchema CopyData DropDestinationObjectsFirst IncludeDependencies IncludeUsers IncludeLogins UseCollation ScriptOption ScriptOptionEx"
            If Not own.CopyAllObjects Then WriteCopiedObjects own
        Case "dynamicpropertiestask"
            WriteAssignments own
        Case Else
            WriteEvery "oCustomTask.Properties", task.Properties
    End Select
    If names <> "" Then WriteProperties "oCustomTask", own, names
    Add lines, "goPackage.Tasks.Add oTask"
End Sub

Sub WriteRows(task)
    Dim item
    WriteProperties "oCustomTask", task, OF_ROWS
    WriteColumns "oCustomTask.DestinationColumnDefinitions", task.DestinationColumnDefinitions
    For Each item In task.Transformations
        Begin "oTransformation", "oCustomTask.Transformations", Literal(item.TransformServerID)
        WriteProperties "oTransformation", item, "Name TransformFlags TransformPhases"
        WriteColumns "oTransformation.SourceColumns", item.SourceColumns
        WriteColumns "oTransformation.DestinationColumns", item.DestinationColumns
        WriteEvery "oTransformation.TransformServerProperties", item.TransformServerProperties
        Add lines, "oCustomTask.Transformations.Add oTransformation"
    Next
    For Each item In task.Lookups
        Begin "oItem", "oCustomTask.Lookups", Literal(item.Name)
        WriteProperties "oItem", item, "ConnectionID Query MaxCacheRows"
        Add lines, "oCustomTask.Lookups.Add oItem"
    Next
End Sub

Sub WriteColumns(collection, columns)
    Dim column
    For Each column In columns
        Begin "oColumn", collection, Literal(column.Name) & ", " & column.Ordinal
        WriteProperties "oColumn", column, "Flags Size DataType Precision NumericScale Nullable"
        Add lines, collection & ".Add oColumn"
    Next
End Sub

Sub WriteAssignments(task)
    Dim item, sources
    sources = Array("SourceIniFileFileName SourceIniFileSection SourceIniFileKey", "SourceQueryConnectionID SourceQuerySQL", _
        "SourceGlobalVariable", "SourceEnvironmentVariable", "SourceConstantValue", "SourceDataFileFileName")
    For Each item In task.Assignments
        Begin "oItem", "oCustomTask.Assignments", ""
        WriteProperties "oItem", item, "DestinationPropertyID SourceType"
        If item.SourceType = FROM_CONSTANT And SetsSecret(item) Then
            NotePassword "a constant"
        Else
            WriteProperties "oItem", item, sources(item.SourceType)
        End If
        Add lines, "oCustomTask.Assignments.Add oItem"
    Next
End Sub

' The list ends at an empty name. DTS may refuse to hand it to a script, and then the package is reported.
Sub WriteCopiedObjects(task)
    Dim index, name, owner, kind
    index = 0
    Do
        name = ""
        owner = ""
        kind = CLng(0)
        task.GetObjectForTransfer index, name, owner, kind
        If name = "" Then Exit Do
        Add lines, "oCustomTask.AddObjectForTransfer " & Literal(name) & ", " & Literal(owner) & ", " & kind
        index = index + 1
    Loop
    If index = 0 Then Err.Raise 5, "", "DTS did not tell which objects the task copies."
End Sub

Sub Begin(variable, collection, arguments)
    Add lines, ""
    Add lines, "Set " & variable & " = " & collection & ".New(" & arguments & ")"
End Sub

Sub WriteProperties(variable, item, names)
    Dim name
    For Each name In Split(names)
        Assign variable & "." & Replace(name, "?", ""), ValueOf(item, name)
    Next
End Sub

' A script may be handed the interface of DTS 7.0, which has the later properties only in Properties.
Function ValueOf(item, listed)
    Dim name, cause
    name = Replace(listed, "?", "")
    On Error Resume Next
    ValueOf = Eval("item." & name)
    If Err.Number <> 0 Then
        Err.Clear
        ValueOf = item.Properties(name).Value
    End If
    If Err.Number <> 0 Then cause = "Cannot read " & name & ": " & Err.Description
    Err.Clear
    On Error GoTo 0
    If cause <> "" And name = listed Then Err.Raise 5, "", cause
End Function

Sub WriteEvery(collection, properties)
    Dim item
    If properties Is Nothing Then Exit Sub
    For Each item In properties
        If Not Pattern(SECRET_NAME).Test(item.Name) Then
            If Not IsObject(item.Value) Then Assign collection & "(" & Literal(item.Name) & ").Value", item.Value
        End If
    Next
End Sub

' As in DTS's own files, what is empty is left out, and each line of a text has a statement.
Sub Assign(member, value)
    Dim pieces, index, piece, opening
    If IsNull(value) Or IsEmpty(value) Then Exit Sub
    If VarType(value) <> vbString Then
        Add lines, member & " = " & Literal(value)
        Exit Sub
    End If
    pieces = Split(WithoutPasswords(value, member), vbLf)
    For index = 0 To UBound(pieces)
        piece = pieces(index)
        If index < UBound(pieces) Then piece = piece & vbLf
        If piece <> "" Then Add lines, member & " = " & opening & Literal(piece)
        opening = member & " & "
    Next
End Sub

Function Literal(value)
    Select Case VarType(value)
        Case vbEmpty: Literal = "Empty"
        Case vbNull: Literal = "Null"
        Case vbBoolean
            Literal = "False"
            If value Then Literal = "True"
        Case vbDate
            Literal = "#" & Month(value) & "/" & Day(value) & "/" & Year(value) & " " & _
                Hour(value) & ":" & Minute(value) & ":" & Second(value) & "#"
        Case vbSingle, vbDouble: Literal = "CDbl(" & Replace(CStr(value), ",", ".") & ")"
        Case vbCurrency: Literal = "CCur(" & Replace(CStr(value), ",", ".") & ")"
        Case vbDecimal: Literal = "CDec(""" & Replace(CStr(value), ",", ".") & """)"
        Case vbString: Literal = TextLiteral(value)
        Case Else: Literal = CStr(value)
    End Select
End Function

Function TextLiteral(value)
    Dim text
    text = """" & Replace(value, """", """""") & """"
    text = Replace(Replace(text, vbCrLf, """ & vbCrLf & """), Chr(0), """ & Chr(0) & """)
    text = Replace(Replace(text, vbCr, """ & vbCr & """), vbLf, """ & vbLf & """)
    If Right(value, 1) = vbLf Then text = Left(text, Len(text) - Len(" & """""))
    TextLiteral = text
End Function

' Passwords

' A global of any name is a password if Dynamic Properties or a script puts it into one.
Sub FindSecretGlobals(package)
    Dim task, item
    Set secretGlobals = NewList()
    secretValues.RemoveAll
    For Each item In package.Steps
        FindSecretGlobalsIn item.ActiveXScript
    Next
    For Each task In package.Tasks
        If KindOf(task) = "activescripttask" Then FindSecretGlobalsIn task.CustomTask.ActiveXScript
        If KindOf(task) = "dynamicpropertiestask" Then
            For Each item In task.CustomTask.Assignments
                If SetsSecret(item) And item.SourceType = FROM_GLOBAL Then secretGlobals(item.SourceGlobalVariable) = True
            Next
        End If
    Next
    For Each item In package.GlobalVariables
        If IsSecret(item) And VarType(item.Value) = vbString Then
            If Len(item.Value) >= 4 Then Add secretValues, item.Value ' A shorter text turns up by chance.
        End If
    Next
End Sub

Sub FindSecretGlobalsIn(script)
    Const PASSWORD_GLOBAL = {password_global}
    Dim found
    For Each found In Pattern(PASSWORD_GLOBAL).Execute(script)
        secretGlobals(found.SubMatches(0)) = True
    Next
End Sub

Function IsSecret(variable)
    IsSecret = IsSecretName(variable.Name) And VarType(variable.Value) <> vbBoolean
End Function

Function IsSecretName(name)
    IsSecretName = Pattern(SECRET_NAME).Test(name) Or secretGlobals.Exists(name)
End Function

' The name is the last part of the path, or for a global or a provider's property the part before Properties.
Function SetsSecret(assignment)
    Dim path
    path = Pattern("['`;]+(Properties['`;]+Value['`;]*)?$").Replace(assignment.DestinationPropertyID, "")
    SetsSecret = IsSecretName(Pattern("^.*['`]").Replace(path, ""))
End Function

Function WithoutPasswords(original, member)
    Const CLUE = {password_clue}
    Dim text, rule, known
    text = original
    If Pattern(CLUE).Test(text) Then
        For Each rule In passwordRules
            text = rule(0).Replace(text, rule(1))
        Next
    End If
    For Each known In secretValues.Items
        text = Replace(Replace(text, """" & known & """", """"""), "'" & known & "'", "''")
    Next
    If text <> original Then NotePassword Mid(member, InStr(member, ".") + 1)
    WithoutPasswords = text
End Function

' Each is a pattern, and what stays of its match.
Function NewPasswordRules()
    NewPasswordRules = Array( _
        {password_patterns})
End Function

Sub NotePassword(what)
    Tell "Left out a password: " & place & ", in " & what & "."
End Sub

' Jobs

Sub SaveJobs()
    Const OF_JOB = " JOIN msdb.dbo.sysjobs j ON j.job_id = s.job_id ORDER BY j.name"
    Dim database, schedules
    Set database = CreateObject("ADODB.Connection")
    database.Provider = "SQLOLEDB"
    If login = "" Then
        database.Open "Data Source=" & server & ";Initial Catalog=msdb;Integrated Security=SSPI"
    Else
        database.Open "Data Source=" & server & ";Initial Catalog=msdb", login, password
    End If
    sqlLanguage = database.Execute("SELECT @@LANGUAGE").Fields(0).Value
    schedules = "msdb.dbo.sysjobschedules s"
    If Not IsNull(database.Execute("SELECT OBJECT_ID('msdb.dbo.sysschedules')").Fields(0).Value) Then
        schedules = "(SELECT u.job_id, t.* FROM msdb.dbo.sysschedules t" & _
            " JOIN msdb.dbo.sysjobschedules u ON u.schedule_id = t.schedule_id) s"
    End If
    Set lines = NewList()
    secretValues.RemoveAll
    WriteCalls database, "sp_add_operator", "SELECT name, email_address FROM msdb.dbo.sysoperators ORDER BY name"
    WriteCalls database, "sp_add_job", "SELECT j.name AS job_name, j.enabled, j.description, j.start_step_id," & _
        " j.delete_level, j.notify_level_email, e.name AS notify_email_operator_name," & _
        " p.name AS notify_page_operator_name, n.name AS notify_netsend_operator_name FROM msdb.dbo.sysjobs j" & _
        " LEFT JOIN msdb.dbo.sysoperators e ON e.id = j.notify_email_operator_id" & _
        " LEFT JOIN msdb.dbo.sysoperators p ON p.id = j.notify_page_operator_id" & _
        " LEFT JOIN msdb.dbo.sysoperators n ON n.id = j.notify_netsend_operator_id ORDER BY j.name"
    WriteCalls database, "sp_add_jobstep", "SELECT j.name AS job_name, step_id, step_name, subsystem, database_name," & _
        " cmdexec_success_code, on_success_action, on_success_step_id, on_fail_action, on_fail_step_id," & _
        " retry_attempts, retry_interval, command FROM msdb.dbo.sysjobsteps s" & OF_JOB & ", step_id"
    WriteCalls database, "sp_add_jobschedule", "SELECT j.name AS job_name, s.name, s.enabled, freq_type," & _
        " freq_interval, freq_subday_type, freq_subday_interval, freq_relative_interval, freq_recurrence_factor," & _
        " active_start_date, active_end_date, active_start_time, active_end_time FROM " & schedules & OF_JOB & ", s.name"
    database.Close
    place = ""
    SaveLines disk.BuildPath(target, "jobs.sql"), lines
End Sub

' Each row becomes a call, and each column one of its arguments.
Sub WriteCalls(database, procedure, query)
    Dim rows, field, value, arguments
    Set rows = database.Execute(query)
    Do Until rows.EOF
        Set arguments = NewList()
        place = "job " & rows.Fields(0).Value
        For Each field In rows.Fields
            value = field.Value
            If VarType(value) = vbString Then
                ' In T-SQL, a backslash before a line end would join the lines.
                value = Pattern("\\(\r?\n)").Replace(WithoutPasswords(value, field.Name), "\\$1$1")
                value = "N'" & Replace(value, "'", "''") & "'"
            End If
            If Not IsNull(value) Then Add arguments, "@" & field.Name & " = " & value
        Next
        Add lines, "EXEC msdb.dbo." & procedure & " " & Join(arguments.Items, ", ")
        Add lines, "GO"
        rows.MoveNext
    Loop
End Sub

' The machine's settings

Sub SaveSettings()
    Dim cutoff, line
    Set lines = NewList()
    Add lines, "dts_settings: 1"
    WriteSetting "encoding", "cp", Registry("HKLM\SYSTEM\CurrentControlSet\Control\Nls\CodePage\ACP")
    WriteSetting "locale", "", LocaleTag()
    WriteSetting "timezone", "", TimeZone()
    WriteSetting "sql_language", "", sqlLanguage
    cutoff = Registry("HKCU\Control Panel\International\Calendars\TwoDigitYearMax\1")
    If cutoff = "" Then cutoff = "2029"
    WriteSetting "two_digit_year_cutoff", "", cutoff
    If children.Count > 0 Then Add lines, vbCrLf & "# Each package's GUID, by which a parent may call it." & vbCrLf & "children:"
    For Each line In children.Items
        Add lines, line
    Next
    SaveLines disk.BuildPath(target, "dts-settings.yaml"), lines
End Sub

Sub WriteSetting(key, prefix, value)
    If value = "" Then
        Tell "Could not tell the " & key & ". Set it in dts-settings.yaml."
    Else
        Add lines, key & ": " & YamlText(prefix & value)
    End If
End Sub

Function LocaleTag()
    Const LOCALES = {locales}
    Dim entry, pair
    For Each entry In Split(LOCALES, "|")
        pair = Split(entry, "=")
        If pair(0) = CStr(GetLocale()) Then LocaleTag = pair(1)
    Next
End Function

' Before Vista, the registry has only the zone's name in the machine's own language.
Function TimeZone()
    Const ZONES = {zones}
    Const CURRENT = "HKLM\SYSTEM\CurrentControlSet\Control\TimeZoneInformation\"
    Const KNOWN = "HKLM\SOFTWARE\Microsoft\Windows NT\CurrentVersion\Time Zones\"
    Dim name, entry, pair
    If Registry(CURRENT & "DisableAutoDaylightTimeSet") = "1" Then Exit Function
    If Registry(CURRENT & "DynamicDaylightTimeDisabled") = "1" Then Exit Function
    name = Registry(CURRENT & "TimeZoneKeyName")
    If name = "" Then name = Registry(CURRENT & "StandardName")
    If name = "" Then Exit Function
    For Each entry In Split(ZONES, "|")
        pair = Split(entry, "=")
        If name = pair(0) Or name = Registry(KNOWN & pair(0) & "\Std") Then TimeZone = pair(1)
    Next
End Function

Function Registry(path)
    Registry = ""
    On Error Resume Next
    Registry = CStr(CreateObject("WScript.Shell").RegRead(path))
    Err.Clear
End Function

' In ASCII, so that every editor keeps it whole.
Function YamlText(value)
    Dim index, code, text
    For index = 1 To Len(value)
        code = AscW(Mid(value, index, 1)) And 65535
        If code < 32 Or code > 126 Or code = 34 Or code = 92 Then
            text = text & "\u" & Right("000" & Hex(code), 4)
        Else
            text = text & Chr(code)
        End If
    Next
    YamlText = """" & text & """"
End Function

' Files and messages

Function UnusedFile(folder, stem)
    Dim name, number
    MakeFolder folder
    name = Left(Pattern("[\\/:*?""<>|\x00-\x1F]").Replace(stem, "_"), 150)
    name = Pattern("^(\.|__|(con|prn|aux|nul|com\d|lpt\d)$)").Replace(name, "Package $1")
    UnusedFile = disk.BuildPath(folder, name & ".bas")
    number = 1
    Do While disk.FileExists(UnusedFile)
        number = number + 1
        UnusedFile = disk.BuildPath(folder, name & " (" & number & ").bas")
    Loop
End Function

Sub MakeFolder(path)
    If disk.FolderExists(path) Then Exit Sub
    MakeFolder disk.GetParentFolderName(path)
    disk.CreateFolder path
End Sub

' A text that is not all ASCII is saved as Unicode, so that no code page can lose a character.
Sub SaveLines(path, list)
    Dim text, file
    text = Join(list.Items, vbCrLf) & vbCrLf
    Set file = disk.CreateTextFile(path, False, Pattern("[^\x00-\x7F]").Test(text))
    file.Write text
    file.Close
End Sub

Sub NoteFailure(what)
    Dim cause
    If Err.Number = 0 Then Exit Sub
    cause = Err.Description & " (error " & Hex(Err.Number) & ")"
    Err.Clear
    If place <> "" Then cause = "At " & place & ": " & cause
    place = ""
    failures = failures + 1
    Tell "NOT SAVED: " & what & ". " & cause
End Sub

Sub Tell(message)
    Add report, message
    WScript.Echo message
End Sub

Sub Quit(message)
    WScript.Echo message
    WScript.Quit 2
End Sub

Function NewList()
    Set NewList = CreateObject("Scripting.Dictionary")
End Function

Sub Add(list, item)
    list.Add CStr(list.Count), item
End Sub

Function Pattern(text)
    If Not expressions.Exists(text) Then expressions.Add text, NewPattern(text, True)
    Set Pattern = expressions.Item(text)
End Function

Function NewPattern(text, ignoresCase)
    Dim made
    Set made = New RegExp
    made.Pattern = text
    made.IgnoreCase = ignoresCase
    made.Global = True
    Set NewPattern = made
End Function
