"""The names of the tables that the provider keeps in its users' databases."""

LOADS_TABLE = "dts_loads"
COMMITS_TABLE = "dts_commits"
ROUTINE_TABLE = "dts_routines"
USER_TYPES_TABLE = "dts_types"
OWN_TABLES = (LOADS_TABLE, COMMITS_TABLE, ROUTINE_TABLE, USER_TYPES_TABLE)
