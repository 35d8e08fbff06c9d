// Charts shared by the evaluation report and the dashboard. Each function returns an element.
// Users' text only ever becomes a text node, so markup in a label or a word stays text.
"use strict";

const Charts = (() => {
  const build = (node, attributes, children) => {
    for (const [name, value] of Object.entries(attributes)) {
      // Through the style object, as the pages' security policy refuses style attributes.
      if (name === "style") Object.assign(node.style, value);
      else node.setAttribute(name, value);
    }
    node.append(...children.flat().filter((child) => child != null));
    return node;
  };
  const el = (tag, attributes = {}, ...children) =>
    build(document.createElement(tag), attributes, children);
  const svg = (tag, attributes = {}, ...children) =>
    build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

  const orDash = (format) => (value) => (value == null ? "–" : format(value));
  const format = {
    count: orDash((n) => Math.round(n).toLocaleString("en-US")),
    compact: orDash((n) =>
      n.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 })),
    percent: orDash((x) => `${(100 * x).toFixed(1)}%`),
    roundPercent: orDash((x) => `${+(100 * x).toFixed(1)}%`),
    decimal: orDash((x) => x.toFixed(3)),
  };
  const colour = (index) => `var(--c${index % 8})`;
  const shorten = (text, length) =>
    [...text].length > length ? `${[...text].slice(0, length - 1).join("")}…` : text;

  /** tiles([{label, value, note}]) */
  const tiles = (items) =>
    el("div", { class: "tiles" }, items.map(({ label, value, note }) =>
      el("div", { class: "tile" },
        el("div", { class: "label" }, label),
        el("div", { class: "value" }, value),
        note ? el("div", { class: "note" }, note) : null)));

  /** table(headings, rows of cells); columns from `firstNumber` on are set right. */
  function table(headings, rows, firstNumber = 1) {
    const row = (tag, cells) => el("tr", {}, cells.map((cell, column) =>
      el(tag, { class: column >= firstNumber ? "number" : "" }, cell)));
    return el("div", { class: "scroll" }, el("table", {},
      el("thead", {}, row("th", headings)),
      el("tbody", {}, rows.map((cells) => row("td", cells)))));
  }

  /** bars([{name, value, detail}]); a negative value is drawn as counting against. */
  function bars(items, show = format.decimal) {
    const longest = Math.max(...items.map((item) => Math.abs(item.value)), Number.MIN_VALUE);
    return el("div", { class: "bars" }, items.flatMap(({ name, value, detail }) => [
      el("div", { class: "clip", title: detail ? `${name} (${detail})` : name },
        name, detail ? el("small", {}, detail) : null),
      el("div", {
        class: value < 0 ? "bar against" : "bar",
        style: { width: `${(100 * Math.abs(value)) / longest}%` },
      }),
      el("div", { class: "amount" }, show(value)),
    ]));
  }

  /** telling(the `classes` of a model's description): the strongest features of each class. */
  function telling(classes) {
    const manyFields = new Set(classes.flatMap((c) => c.telling.map((t) => t.field))).size > 1;
    return el("div", { class: "columns" }, classes.map(({ name, telling }) =>
      el("div", {},
        el("h3", { class: "clip", title: name }, name),
        bars(telling.toSorted((a, b) => b.weight - a.weight).map(({ field, value, weight }) =>
          ({ name: String(value), detail: manyFields ? field : "", value: weight })),
        (weight) => weight.toFixed(1)))));
  }

  function ticks(low, high, wanted) {
    const rough = (high - low) / wanted;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 2.5, 5, 10].find((factor) => factor * power >= rough);
    const first = Math.ceil(low / step - 1e-9);
    const count = Math.floor(high / step + 1e-9) - first + 1;
    return Array.from({ length: count }, (_, index) => (first + index) * step + 0);
  }

  function axis({ min, max, format: show = format.compact }, values, from, to) {
    const low = min ?? (values.length ? Math.min(...values) : 0);
    const top = max ?? Math.max(...values);
    const high = top > low ? top : low + 1;
    return { low, high, show, at: (value) => from + ((value - low) / (high - low)) * (to - from) };
  }

  /**
   * lines({series: [{name, points: [[x, y | null]], dashed, dots, colour}], width, height,
   *        x: {min, max, format, label}, y: {min, max, format}, marks: [{x, label}]})
   * A null y leaves a gap. Pass the container's clientWidth, so that text keeps its size.
   */
  function lines({ series, x = {}, y = {}, marks = [], width = 560, height = 240 }) {
    const points = series.flatMap((s) => s.points).filter((point) => point[1] != null);
    const [left, right, top, bottom] = [46, width - 18, 12, height - (x.label ? 38 : 22)];
    const across = axis(x, points.map((point) => point[0]), left, right);
    const up = axis(y, points.map((point) => point[1]), bottom, top);
    const colours = series.map((s, index) => s.colour ?? colour(index));
    const path = (s) => s.points.map(([px, py], index) => py == null ? "" :
      `${s.points[index - 1]?.[1] == null ? "M" : "L"}${across.at(px)},${up.at(py)}`).join("");

    const label = series.map((s) => s.name).join(", ");
    const chart = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
      ticks(up.low, up.high, 5).flatMap((value) => [
        svg("line", { class: "rule", x1: left, x2: right, y1: up.at(value), y2: up.at(value) }),
        svg("text", { x: left - 7, y: up.at(value) + 4, "text-anchor": "end" }, up.show(value)),
      ]),
      ticks(across.low, across.high, Math.max(2, width / 100)).map((value) =>
        svg("text", { x: across.at(value), y: bottom + 16, "text-anchor": "middle" },
          across.show(value))),
      x.label && svg("text", { x: (left + right) / 2, y: height - 5, "text-anchor": "middle" },
        x.label),
      marks.filter((mark) => mark.x >= across.low && mark.x <= across.high).flatMap((mark) => [
        svg("line", { class: "mark", x1: across.at(mark.x), x2: across.at(mark.x), y1: top, y2: bottom }),
        svg("text", { x: across.at(mark.x) - 4, y: bottom - 5, "text-anchor": "end" }, mark.label),
      ]),
      // Last series first, so that the first is drawn on top.
      series.map((s, index) => svg("g", {},
        svg("path", { class: s.dashed ? "series dashed" : "series", d: path(s), stroke: colours[index] }),
        (s.dots ? s.points : []).filter((point) => point[1] != null).map(([px, py, note, r = 4]) =>
          svg("circle", { cx: across.at(px), cy: up.at(py), r, fill: colours[index] },
            svg("title", {}, note ?? `${across.show(px)}: ${up.show(py)}`))))).reverse());
    const legend = el("div", { class: "legend" }, series.map((s, index) =>
      el("span", { class: "clip" }, el("i", { style: { background: colours[index] } }), s.name)));
    return el("div", { class: "chart" }, chart, series.length > 1 ? legend : null);
  }

  /**
   * confusion(classes, counts, width): counts[true][predicted], shaded by share of the row.
   * One extra column, if the rows have it, counts events that got no prediction.
   */
  function confusion(classes, counts, width = 560) {
    const columns = counts[0]?.length > classes.length ? [...classes, "(none)"] : classes;
    const names = columns.map((name) => shorten(name, width > 800 ? 32 : 18));
    const left = 30 + 6.8 * Math.max(...names.map((name) => [...name].length), 4);
    const cell = Math.min(92, Math.max(4, (width - left) / Math.max(columns.length, 1)));
    const tall = Math.min(cell, 60);
    const upright = left - 30 > cell;
    const top = upright ? left : 42;
    const font = { fontSize: `${Math.min(12, cell * 0.85)}px` };
    const [w, h] = [cell * columns.length, tall * classes.length];

    const cells = counts.flatMap((row, truth) => {
      const total = row.reduce((sum, count) => sum + count, 0);
      return row.flatMap((count, guess) => {
        if (!count) return [];
        // The square root keeps rare mistakes visible.
        const shade = 0.1 + 0.85 * Math.sqrt(count / total);
        const [x, y] = [left + guess * cell, top + truth * tall];
        const story = `${classes[truth]} predicted as ${columns[guess]}: ${format.count(count)}`;
        return svg("g", {},
          svg("title", {}, `${story} (${format.percent(count / total)})`),
          svg("rect", { class: truth === guess ? "right" : "wrong", x, y, width: cell - 1,
            height: tall - 1, rx: Math.min(3, cell / 8), "fill-opacity": shade }),
          cell < 26 ? null : svg("text", {
            class: shade > 0.65 ? "count strong" : "count", x: x + cell / 2, y: y + tall / 2 + 4,
            style: { fontSize: cell < 50 ? "10px" : "14px" },
          }, (cell < 70 ? format.compact : format.count)(count)));
      });
    });
    const name = (index, attributes) => svg("text", { class: "name", style: font, ...attributes },
      names[index], svg("title", {}, columns[index]));
    const middle = { "dominant-baseline": "central" };
    return svg("svg", { class: "matrix", width: left + w, viewBox: `0 0 ${left + w} ${top + h}` },
      svg("rect", { class: "back", x: left, y: top, width: w, height: h }),
      svg("text", { x: left + w / 2, y: 11, "text-anchor": "middle" }, "predicted"),
      svg("text", { transform: `translate(11 ${top + h / 2}) rotate(-90)`, "text-anchor": "middle" },
        "true class"),
      classes.map((_, index) =>
        name(index, { ...middle, x: left - 6, y: top + (index + 0.5) * tall, "text-anchor": "end" })),
      columns.map((_, index) => {
        const x = left + (index + 0.5) * cell;
        return name(index, upright
          ? { ...middle, transform: `translate(${x} ${top - 6}) rotate(-90)` }
          : { x, y: top - 8, "text-anchor": "middle" });
      }),
      cells);
  }

  return { el, format, colour, tiles, table, bars, telling, lines, confusion };
})();
