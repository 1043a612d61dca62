// Shows the host's objects to a script. `engine.py` answers `ask`, and `values.py` describes the values that pass.
// It returns what `built_ins.js` and the engine need. A script may replace any global, so those in use are kept here.
(function (host) {
  "use strict";
  const { Array, Date, Error, FinalizationRegistry, Map, Number, Object, Proxy, String, Symbol } = globalThis;
  const { TypeError, WeakMap, WeakRef } = globalThis;
  const { parse, stringify } = JSON;
  const TURNS_PER_CHECK = 2000;

  const proxies = new Map(); // By handle, weakly.
  const handles = new WeakMap(); // By proxy.
  const bound = new WeakMap(); // The object and name behind each method that a `with` has looked up.
  const origins = new WeakMap(); // The exact form of each date, array, long number and blob that came from the host.
  const lent = []; // The script's own objects that the host holds.
  const state = { turns: 0, hasReadClock: false, isStopped: false, thrown: undefined, thrownAt: "" };

  const released = new FinalizationRegistry((handle) => {
    if (proxies.has(handle) && !proxies.get(handle).deref()) {
      proxies.delete(handle);
      ask("release", handle);
    }
  });

  function ask(...request) {
    const [value, failure] = parse(host(stringify(request)));
    if (!failure) return fromHost(value);
    state.isStopped ||= failure.stops;
    throw Object.assign(new Error(failure.description), { number: failure.number });
  }

  function each(items, convert) {
    const converted = [];
    for (let index = 0; index < items.length; index++) converted[index] = convert(items[index]);
    return converted;
  }

  function fromHost(wire) {
    if (wire === null || typeof wire !== "object") return wire;
    const [kind, content, more] = wire;
    let value;
    switch (kind) {
      case "empty": return undefined;
      case "number": return Number(content);
      case "object": return proxies.get(content)?.deref() ?? proxyOf(content, more);
      case "lent": return lent[content];
      case "array": value = each(content, fromHost); break;
      case "date": value = new Date(content); break;
      case "decimal": value = Object.defineProperty(new Number(content), "toString", { value: () => content }); break;
      default: value = {};
    }
    origins.set(value, wire);
    return value;
  }

  function toHost(value) {
    switch (typeof value) {
      case "undefined": return ["empty"];
      case "number": return Number.isFinite(value) ? value : ["number", String(value)];
      case "string": case "boolean": return value;
    }
    if (value === null) return null;
    if (handles.has(value)) return ["object", handles.get(value)];
    const origin = origins.get(value);
    if (value instanceof Date) return origin?.[1] === value.getTime() ? origin : ["date", value.getTime()];
    if (Array.isArray(value)) return ["array", each(value, toHost), origin?.[1].length === value.length && origin[2]];
    if (origin) return origin;
    if (value instanceof String || value instanceof Number) return toHost(value.valueOf());
    return ["lent", lent.push(value) - 1];
  }

  const get = (handle, name, args) => ask("get", handle, name, each(args, toHost));
  const put = (handle, name, args, value) => ask("put", handle, name, each(args, toHost), toHost(value));
  const isHosts = (value) => typeof value === "function" && handles.has(value); // Looking up a text reads all of it.
  const byName = (read) => new Proxy({}, { get: (_, name) => read(name) });

  function proxyOf(handle, hasFixedItems) {
    const items = hasFixedItems && new Map();
    const primitive = (hint) => {
      const value = get(handle, "", []);
      if (handles.has(value)) return value[Symbol.toPrimitive](hint);
      if (value === null || typeof value !== "object") return value;
      return hint === "number" || (hint === "default" && value instanceof Number) ? value.valueOf() : String(value);
    };
    const proxy = new Proxy(() => {}, {
      get(_, name) {
        if (typeof name === "string") return get(handle, name, []);
        return name === Symbol.toPrimitive ? primitive : undefined;
      },
      set: (_, name, value) => (put(handle, name, [], value), true),
      has: (_, name) => typeof name === "string" && !!ask("kind", handle, name),
      apply(_, self, args) {
        if (!items || args.length !== 1 || typeof args[0] !== "string") return get(handle, "", args);
        if (!items.has(args[0])) items.set(args[0], get(handle, "", args));
        return items.get(args[0]);
      },
    });
    handles.set(proxy, handle);
    proxies.set(handle, new WeakRef(proxy));
    released.register(proxy, handle);
    return proxy;
  }

  function fail(number, description) {
    throw Object.assign(new TypeError(description), { number: 0x800a0000 | number });
  }

  const handleOf = (value, number, description) => handles.get(value) ?? fail(number, description);

  // What `rewriting.py` calls.
  const helpers = Object.freeze({
    tick() {
      if (++state.turns < TURNS_PER_CHECK && !state.isStopped) return;
      const { hasReadClock } = state;
      state.turns = 0;
      state.hasReadClock = false;
      ask("check", hasReadClock);
    },
    methods: (owner) =>
      isHosts(owner) ? byName((name) => (...args) => get(handles.get(owner), name, args)) : owner,
    places: (owner) =>
      byName((name) => (...args) => {
        const [target, member] = bound.get(owner) ?? (handles.has(owner) || !name ? [owner, name] : [owner[name], ""]);
        const handle = () => handleOf(target, 5003, "Cannot assign to a function result");
        return {
          get value() { return get(handle(), member, args); },
          set value(value) { put(handle(), member, args, value); },
        };
      }),
    scope: (owner) =>
      !handles.has(owner) ? owner : new Proxy({}, {
        has: (_, name) => name !== "$js" && name in owner,
        get(_, name) {
          if (typeof name !== "string" || ask("kind", handles.get(owner), name) !== "method") return owner[name];
          const method = helpers.methods(owner)[name];
          bound.set(method, [owner, name]);
          return method;
        },
        set: (_, name, value) => ((owner[name] = value), true),
      }),
    typeof(value) {
      if (isHosts(value)) return "object";
      if (typeof value !== "object" || !origins.has(value)) return typeof value;
      return { date: "date", decimal: "number" }[origins.get(value)[0]] ?? "unknown";
    },
    thrown: (value) => (Object.assign(state, { thrown: value, thrownAt: new Error().stack }), value),
    rewritten: (code) => (typeof code === "string" ? ask("rewrite", code) : code),
  });

  // Returns a call's value, or else what it threw and where.
  function entry(action) {
    return (...args) => {
      try {
        return stringify([toHost(action(...args))]);
      } catch (error) {
        const isThrown = state.thrownAt && error === state.thrown && !(error instanceof Error);
        const stack = String(isThrown ? state.thrownAt : error?.stack);
        const description = String(error instanceof Error ? error.description : error);
        const isOutOfMemory = !isThrown && (error === null || description === "out of memory");
        return stringify([null, { description, stack, isOutOfMemory, number: Number(error?.number) | 0 }]);
      }
    };
  }

  const realEval = eval;
  return {
    ask, fail, handleOf, helpers, origins, realEval, state,
    exports: {
      define: (name, wire) => void (name in globalThis || (globalThis[name] = fromHost(parse(wire)))),
      run: entry((code) => void realEval(code)),
      call: entry((name) => globalThis[name]()),
      functions: entry(() => Object.keys(globalThis).filter((name) => helpers.typeof(globalThis[name]) === "function")),
      text: entry((index) => String(lent[index])),
    },
  };
});
