// Runs in dsh's web page, and adds the board to its sidebar. The board is a page that Python
// renders, shown in an iframe. This also shows the results of our slash commands where dsh does not.

window.__ModuleLoader__.load({
  id: "dsh-switchboard",
  factory(require) {
    const { createElement: h, useEffect, useRef } = require("react");
    const PANEL = "switchboard";
    const COMMANDS = ["pause", "resume", "switchboard"];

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
    function fragmentParameters(name) {
      const [start, parameters] = location.hash.split("?");
      return start === `#${name}` ? new URLSearchParams(parameters) : undefined;
    }
    const withoutFragment = () => location.pathname + location.search;
    let isShown = false;
    let isUnloaded = false;

    function Board() {
      const frame = useRef();
      useEffect(() => {
        const load = () => {
          const parameters = fragmentParameters(PANEL);
          if (!parameters) return;
          parameters.set("lang", document.documentElement.lang);
          const url = new URL(`api/switchboard?${parameters}`, document.baseURI);
          // The change of fragment has already added an entry to the browser's history. `replace`
          // adds no second one, so the Back button needs only one press.
          frame.current.contentWindow.location.replace(url);
        };
        const language = new MutationObserver(load);
        language.observe(document.documentElement, { attributeFilter: ["lang"] });
        window.addEventListener("hashchange", load);
        if (!fragmentParameters(PANEL))
          history.pushState(null, "", `${withoutFragment()}#${PANEL}`);
        isShown = true;
        load();
        return () => {
          isShown = false;
          language.disconnect();
          window.removeEventListener("hashchange", load);
          // The panel also closes as this plugin is unloaded, and the address must then stay.
          setTimeout(() => {
            const wasLeft = !isShown && !isUnloaded && fragmentParameters(PANEL);
            if (wasLeft) history.pushState(null, "", withoutFragment());
          });
        };
      }, []);
      const style = { width: "100%", height: "100%", border: 0, display: "block" };
      return h("iframe", { title: "Switchboard", ref: frame, style });
    }

    /** Show what the URL's fragment asks for: a session's chat, the board, or neither. */
    function follow({ layout, uiWorkspace }) {
      const chat = fragmentParameters(`${PANEL}-chat`);
      if (chat) {
        const id = chat.get("session");
        const parentSessionId = chat.get("parent");
        // dsh opens a subagent's chat by this record, and a top-level session's by its id alone.
        const child = { parentSessionId, childSessionId: id, mode: "continuable" };
        history.replaceState(null, "", withoutFragment());
        uiWorkspace.openSession(parentSessionId ? child : id);
      } else if (fragmentParameters(PANEL)) layout.selectPanel(PANEL);
      else if (isShown) layout.selectPanel(null);
    }

    /** Show a command's result above the prompt of a session with no chat yet, which dsh hides. */
    function showResult(sessions, id, name, { kind, text }) {
      if (!COMMANDS.includes(name) || !sessions.list.getSnapshot().byId[id]?.blank) return;
      const scope = sessions.scope(id);
      const input = scope?.get("conversation")?.input.for(scope);
      input?.notify(kind === "error" ? "error" : "info", text);
    }

    /**
     * Load the page afresh if it shows the board. When dsh has restarted, its page replaces all its
     * plugins in place, and is left blank by that.
     */
    function onUnloaded() {
      isUnloaded = true;
      if (fragmentParameters(PANEL)) location.reload();
    }

    return {
      inject: ["slots"],
      apply(ctx) {
        // A slot is a place in dsh's page where a plugin can add a component.
        const { slots } = ctx;
        const add = (name, options, component) =>
          slots.inject(name, () => slots.register({ name, ...options }, component));
        add("main", { key: PANEL }, Board);
        add("sidebar.panellist", { id: PANEL, order: 20, label: () => "Switchboard" }, Icon);
        ctx.on("command/executed", (...about) => showResult(ctx.get("sessions"), ...about));
        ctx.inject(["layout", "uiWorkspace"], (scope) => {
          const changed = () => follow(scope);
          scope.effect(() => {
            window.addEventListener("hashchange", changed);
            return () => {
              window.removeEventListener("hashchange", changed);
              onUnloaded();
            };
          });
          setTimeout(changed); // Also follow the fragment with which the page was opened.
        });
      },
    };
  },
});
