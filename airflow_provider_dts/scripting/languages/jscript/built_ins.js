// What JScript has and JavaScript lacks, and where the two differ. It takes what `objects.js` returns.
(function (bridge, inTime) {
  "use strict";
  const { ask, exports, fail, handleOf, helpers, origins, realEval, state } = bridge;
  const { Array, Date, Error, Function, Math, Number, Object, RegExp, String, parseInt } = globalThis;
  const MAX_ELEMENTS = 2 ** 26;

  function define(owner, members) {
    for (const name of Object.keys(members)) {
      Object.defineProperty(owner, name, { value: members[name], writable: true, configurable: true });
    }
  }

  function replaceClass(original, replacement) {
    replacement.prototype = original.prototype;
    define(original.prototype, { constructor: replacement });
    define(globalThis, { [original.name]: replacement });
    return replacement;
  }

  const kept = `Array Boolean Date Error EvalError Function Infinity JSON Math NaN Number Object RangeError
    ReferenceError RegExp String SyntaxError TypeError URIError decodeURI decodeURIComponent encodeURI
    encodeURIComponent escape globalThis isFinite isNaN parseFloat parseInt undefined unescape`.split(/\s+/);
  for (const name of Object.getOwnPropertyNames(globalThis)) if (!kept.includes(name)) delete globalThis[name];

  // Windows' objects

  define(globalThis, {
    ActiveXObject: function (progId, server) { return ask("create", String(progId), String(server ?? "")); },
    GetObject: (path, progId) => ask("get_object", String(path ?? ""), String(progId ?? "")),
    CollectGarbage() {},
    ScriptEngine: () => "JScript",
    ScriptEngineMajorVersion: () => 5,
    ScriptEngineMinorVersion: () => 6,
    ScriptEngineBuildVersion: () => 0,
    Enumerator: function (collection = []) {
      let items, position;
      define(this, {
        atEnd: () => position >= items.length,
        item: () => items[position],
        moveNext: () => void position++,
        moveFirst() {
          position = 0;
          const handle = () => handleOf(collection, 451, "Object not a collection");
          items = Array.isArray(collection) ? collection : ask("iterate", handle());
        },
      });
      this.moveFirst();
    },
    VBArray: function (array) {
      return Array.isArray(array) ? array : fail(5013, "VBArray expected");
    },
  });

  // A VBScript array arrives flat, with its first index varying fastest.
  const boundsOf = (array) => origins.get(array)?.[2] ?? [[0, array.length]];
  define(Array.prototype, {
    dimensions() { return boundsOf(this).length; },
    lbound(dimension = 1) { return boundsOf(this)[dimension - 1][0]; },
    ubound(dimension = 1) { return boundsOf(this)[dimension - 1][1] - 1; },
    toArray() { return this.slice(); },
    getItem(...indexes) {
      let offset = 0, stride = 1;
      for (const [dimension, [start, stop]] of boundsOf(this).entries()) {
        if (!(indexes[dimension] >= start && indexes[dimension] < stop)) fail(9, "Subscript out of range");
        offset += (indexes[dimension] - start) * stride;
        stride *= stop - start;
      }
      return this[offset];
    },
  });

  // Errors

  Error.stackTraceLimit = 30;
  replaceClass(Error, function (number, description) {
    const isNumbered = description !== undefined || typeof number === "number";
    return Object.assign(new Error(isNumbered ? (description ?? "") : number), isNumbered ? { number } : {});
  });
  define(Error.prototype, { number: 0x800a138f | 0 });
  Object.defineProperty(Error.prototype, "description", {
    get() { return this.message; },
    set(text) { this.message = text; },
  });

  // Text and numbers

  const { split } = String.prototype;
  define(globalThis, { parseInt: (text, radix) => parseInt(text, radix || (/^\s*[-+]?0\d/.test(text) ? 8 : 0)) });
  define(Number.prototype, { toLocaleString() { return ask("number_text", Number(this)); } });
  define(String.prototype, {
    // At a pattern, JScript leaves out empty pieces and what the groups captured.
    split(separator, limit) {
      if (!(separator instanceof RegExp)) return split.call(this, separator, limit);
      const text = String(this), pieces = [];
      let start = 0;
      for (const match of text.matchAll(new RegExp(separator, separator.flags.replace("g", "") + "g"))) {
        if (match.index > start) pieces.push(text.slice(start, match.index));
        start = match.index + match[0].length;
      }
      if (start < text.length || !text) pieces.push(text.slice(start));
      return pieces.slice(0, limit);
    },
  });

  // A match may backtrack without end, so it runs under the engine's own time limit.
  const { exec } = RegExp.prototype;
  let pattern, subject, match, last = Object.assign([""], { index: 0, input: "" });
  exports.match = () => void (match = exec.call(pattern, subject));
  define(RegExp.prototype, {
    exec(text) {
      subject = String(text);
      pattern = this;
      if (!inTime()) ask("check", false);
      if (match) last = match;
      return match;
    },
  });
  const ofLastMatch = {
    index: () => last.index,
    input: () => last.input,
    lastIndex: () => last.index + last[0].length,
    lastMatch: () => last[0],
    lastParen: () => (last.length > 1 && last[last.length - 1]) || "",
    leftContext: () => last.input.slice(0, last.index),
    rightContext: () => last.input.slice(last.index + last[0].length),
  };
  for (let group = 1; group <= 9; group++) ofLastMatch[`$${group}`] = () => last[group] ?? "";
  for (const name of Object.keys(ofLastMatch)) Object.defineProperty(RegExp, name, { get: ofLastMatch[name] });

  // Dates. The engine knows only the process's time zone, so the host is asked for the package's.

  const wallOf = (date) => new Date(isNaN(date) ? NaN : date.getTime() + ask("offset", date.getTime()));
  const instantOf = (wall) => (isNaN(wall) ? NaN : ask("instant", wall));
  const twoDigits = (number) => String(Math.trunc(Math.abs(number))).padStart(2, "0");

  function parsed(text) {
    text = String(text).replace(/^(\s*\d\d?[/-]\d\d?[/-])(\d\d)\b/, (_, day, year) => `${day}19${year}`);
    text = text.replace(/(\d)([AP]M)\b/i, "$1 $2"); // As SQL Server writes it.
    const hasZone = /UTC|GMT|\b[ECMP][SD]T\b|\dZ|:\d\d ?[+-]\d\d/i.test(text);
    return hasZone ? Date.parse(text) : instantOf(Date.parse(`${text} UTC`));
  }

  const LocalDate = replaceClass(Date, function (...parts) {
    if (!new.target) return String(new LocalDate());
    if (parts.length > 1) return new Date(instantOf(Date.UTC(...parts)));
    if (!parts.length) return (state.hasReadClock = true), new Date();
    const value = typeof parts[0] === "function" ? parts[0]() : parts[0]; // A field or a global gives its value.
    return new Date(typeof value === "string" || value instanceof String ? parsed(value) : value);
  });
  define(LocalDate, { UTC: Date.UTC, parse: parsed, now: () => new LocalDate().getTime() });

  for (const part of ["FullYear", "Month", "Date", "Hours", "Minutes", "Seconds", "Milliseconds"]) {
    define(Date.prototype, {
      [`get${part}`]() { return wallOf(this)[`getUTC${part}`](); },
      [`set${part}`](...values) { return this.setTime(instantOf(wallOf(this)[`setUTC${part}`](...values))); },
    });
  }
  define(Date.prototype, {
    getDay() { return wallOf(this).getUTCDay(); },
    getTimezoneOffset() { return (this - wallOf(this)) / 60000; },
    getVarDate() { return new Date(this); },
    getYear() { const year = this.getFullYear(); return year >= 1900 && year < 2000 ? year - 1900 : year; },
    setYear(year) { return this.setFullYear(year >= 0 && year < 100 ? year + 1900 : year); },
    toDateString() {
      const [weekday, day, month, year] = split.call(wallOf(this).toUTCString(), " ");
      return isNaN(this) ? "NaN" : `${weekday.slice(0, 3)} ${month} ${Number(day)} ${Number(year)}`;
    },
    toTimeString() {
      const east = -this.getTimezoneOffset();
      const zone = east ? `${east < 0 ? "-" : "+"}${twoDigits(east / 60)}${twoDigits(east % 60)}` : "";
      return isNaN(this) ? "NaN" : `${split.call(wallOf(this).toUTCString(), " ")[4]} UTC${zone}`;
    },
    toString() {
      const [weekday, month, day, year] = split.call(this.toDateString(), " ");
      return isNaN(this) ? "NaN" : `${weekday} ${month} ${day} ${this.toTimeString()} ${year}`;
    },
    toLocaleDateString() { return ask("date_text", this.getTime(), 1); },
    toLocaleTimeString() { return ask("date_text", this.getTime(), 3); },
    toLocaleString() { return `${this.toLocaleDateString()} ${this.toLocaleTimeString()}`; },
  });

  // Nothing may run without the checks that the rewriting adds.

  replaceClass(Function, function (...texts) {
    const body = texts.pop() ?? "";
    return realEval(helpers.rewritten(`(function (${texts.join()}) {${body}\n})`));
  });
  define(globalThis, { eval: (code) => realEval(helpers.rewritten(code)) });
  for (const name of Object.getOwnPropertyNames(Array.prototype)) {
    const method = Array.prototype[name];
    if (typeof method !== "function" || ["constructor", "push", "pop"].includes(name)) continue;
    define(Array.prototype, {
      [name](...args) {
        if (this.length > MAX_ELEMENTS) throw new RangeError(`An array has at most ${MAX_ELEMENTS} elements`);
        return method.apply(this, args);
      },
    });
  }
});
