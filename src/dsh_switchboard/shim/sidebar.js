// Runs in dsh's web page, and adds the board to its sidebar. The board is a page that Python
// renders, shown in an iframe.

window.__ModuleLoader__.load({
  id: "dsh-switchboard",
  factory(require) {
    const { createElement: h, useEffect, useRef } = require("react");
    const PANEL = "switchboard";

    const Icon = () =>
      h(
        "svg",
        { width: 16, height: 16, viewBox: "0 0 16 16", fill: "none", stroke: "currentColor" },
        h("path", { d: "M5.5 4h5M4 5.5v5M5.2 5.2l5.6 5.6" }),
        ...[4, 12].flatMap((cx) => [4, 12].map((cy) => h("circle", { cx, cy, r: 1.75 }))),
      );

    /**
     * Return the parameters of a URL fragment such as `#switchboard?view=cost`, if it has that
     * name.
     */
    function addressed(name) {
      const [start, parameters] = location.hash.split("?");
      return start === `#${name}` ? new URLSearchParams(parameters) : undefined;
    }
    const withoutFragment = () => location.pathname + location.search;
    let isShown = false;

    function Board() {
      const frame = useRef();
      useEffect(() => {
        const load = () => {
          const parameters = addressed(PANEL);
          if (!parameters) return;
          parameters.set("lang", document.documentElement.lang);
          const url = new URL(`api/switchboard?${parameters}`, document.baseURI);
          // `replace` adds no entry to the browser's history, which dsh's own address has already.
          frame.current.contentWindow.location.replace(url);
        };
        const language = new MutationObserver(load);
        language.observe(document.documentElement, { attributeFilter: ["lang"] });
        window.addEventListener("hashchange", load);
        if (!addressed(PANEL)) history.pushState(null, "", `${withoutFragment()}#${PANEL}`);
        isShown = true;
        load();
        return () => {
          isShown = false;
          language.disconnect();
          window.removeEventListener("hashchange", load);
          // The fragment is removed only if the person left the board. A restart of dsh closes the
          // panel too, and a reload should then bring it back.
          const wasLeft = navigator.userActivation?.isActive ?? true;
          if (wasLeft && addressed(PANEL)) history.pushState(null, "", withoutFragment());
        };
      }, []);
      const style = { width: "100%", height: "100%", border: 0, display: "block" };
      return h("iframe", { title: "Switchboard", ref: frame, style });
    }

    /** Show what the URL's fragment asks for: a session's chat, the board, or neither. */
    function follow({ layout, uiWorkspace }) {
      const chat = addressed(`${PANEL}-chat`);
      if (chat) {
        const id = chat.get("session");
        const parentSessionId = chat.get("parent");
        const child = { parentSessionId, childSessionId: id, mode: "continuable" };
        history.replaceState(null, "", withoutFragment());
        uiWorkspace.openSession(parentSessionId ? child : id);
      } else if (addressed(PANEL)) layout.selectPanel(PANEL);
      else if (isShown) layout.selectPanel(null);
    }

    return {
      inject: ["slots"],
      apply(ctx) {
        const { slots } = ctx;
        const add = (name, options, component) =>
          slots.inject(name, () => slots.register({ name, ...options }, component));
        add("main", { key: PANEL }, Board);
        add("sidebar.panellist", { id: PANEL, order: 20, label: () => "Switchboard" }, Icon);
        ctx.inject(["layout", "uiWorkspace"], (scope) => {
          const changed = () => follow(scope);
          scope.effect(() => {
            window.addEventListener("hashchange", changed);
            return () => window.removeEventListener("hashchange", changed);
          });
          setTimeout(changed);
        });
      },
    };
  },
});
