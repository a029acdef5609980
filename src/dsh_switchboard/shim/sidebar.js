// Runs in dsh's page: adds the board to the sidebar, as a frame around the page that Python renders.

window.__ModuleLoader__.load({
  id: "dsh-switchboard",
  factory(require) {
    const { createElement: h } = require("react");
    const PANEL = "switchboard";

    const Icon = () =>
      h(
        "svg",
        { width: 16, height: 16, viewBox: "0 0 16 16", fill: "none", stroke: "currentColor" },
        h("path", { d: "M5.5 4h5M4 5.5v5M5.2 5.2l5.6 5.6" }),
        ...[4, 12].flatMap((cx) => [4, 12].map((cy) => h("circle", { cx, cy, r: 1.75 }))),
      );

    const Board = () =>
      h("iframe", {
        title: "Switchboard",
        src: "api/switchboard",
        style: { width: "100%", height: "100%", border: 0, display: "block" },
      });

    return {
      inject: ["slots"],
      apply({ slots }) {
        const add = (name, options, component) =>
          slots.inject(name, () => slots.register({ name, ...options }, component));
        add("main", { key: PANEL }, Board);
        add("sidebar.panellist", { id: PANEL, order: 20, label: () => "Switchboard" }, Icon);
      },
    };
  },
});
