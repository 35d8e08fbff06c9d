// The live dashboard: asks the worker for its state and redraws what changed.
(() => {
  const { el, format, colour } = Charts;
  const REFRESH_MS = 1000;
  const PATIENCE_MS = 10000;
  const SHOWN_SHARES = 6;
  const MARK_NAMES = { errors: "errors", class_mix: "mix" };
  const MOST_CLASSES_BESIDE_CHARTS = 6;
  const NULL_REASONS = {
    warming_up: "Fewer than two classes are known.",
    no_evidence: "Nothing in this event has been seen before.",
    unsure: "The confidence is below min_confidence.",
  };
  const byId = (id) => document.getElementById(id);
  const empty = (text) => el("p", { class: "empty" }, text);
  const clock = (time) => new Date(time * 1000).toLocaleString([], {
    month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit",
    hour12: false,
  });
  const inUnits = (units) => (value) => {
    const [size, unit] = units.findLast(([size]) => value >= size) ?? units[0];
    return `${+(value / size).toFixed(value / size < 10 && size > 1 ? 1 : 0)} ${unit}`;
  };
  const duration = inUnits([[1, "s"], [60, "min"], [3600, "h"], [86400, "d"]]);
  const bytes = inUnits([[1, "B"], [1e3, "kB"], [1e6, "MB"], [1e9, "GB"]]);
  // Built from the origin, because fetch refuses an address that has a password in it.
  const ask = (path, options = {}) => fetch(new URL(path, location.origin + location.pathname),
    { ...options, signal: AbortSignal.timeout(PATIENCE_MS) });

  // A panel whose data is unchanged is left alone, so that its text can be selected and scrolled.
  const drawn = new Map();
  function show(id, data, draw) {
    const panel = byId(id);
    const key = JSON.stringify([data, panel.clientWidth]);
    if (drawn.get(id) === key) return;
    drawn.set(id, key);
    panel.replaceChildren(draw(data, panel.clientWidth));
  }

  function tiles(state) {
    const { model, latest } = state;
    const rate = latest.reduce((sum, [, events]) => sum + events, 0) / Math.max(latest.length, 1);
    const nulls = Object.values(state.null_predictions).reduce((sum, count) => sum + count, 0);
    const snapshot = state.snapshot_age == null
      ? "no snapshot yet" : `snapshot ${duration(state.snapshot_age)} ago`;
    return [
      { label: "Events per second", value: format.count(rate),
        note: `${format.count(state.events)} in all` },
      { label: "Accuracy (labelled)", value: format.percent(state.accuracy),
        note: state.scored ? `log loss ${format.decimal(state.log_loss)}` : "no labels yet" },
      { label: "Lag", value: format.count(state.consumer_lag),
        note: `journal: ${format.count(state.journal_lag)}` },
      { label: "Labels learned", value: format.count(model?.version), note: snapshot },
      { label: "Model", value: model ? bytes(model.size) : "–",
        note: model && `of ${bytes(model.limit)} · ${format.count(model.class_count)} classes` },
      { label: "Dead letters", value: format.count(state.dead_letter_count),
        note: `null predictions: ${format.count(nulls)}` },
    ];
  }

  function overTime(id, state, columns, { y, height, marks = [], nothing }) {
    const seconds = Math.max(10, state.now - (state.history[0]?.[0] ?? state.now));
    const [size, unit] = seconds > 9000 ? [3600, "h"] : seconds > 150 ? [60, "min"] : [1, "s"];
    const ago = (time) => (time - state.now) / size;
    const series = columns.map(([name, column, shade]) => ({
      name, colour: colour(shade), points: state.history.map((p) => [ago(p[0]), p[column]]),
    }));
    const values = series.flatMap((s) => s.points.map(([, v]) => v)).filter((v) => v != null);
    show(id, series, (_, width) => values.length < 2 ? empty(nothing) : Charts.lines({
      series, width, height, y: y(values),
      marks: marks.map(({ time, kind }) => ({ x: ago(time), label: MARK_NAMES[kind] })),
      x: { min: -seconds / size, max: 0, format: (x) => (x ? `−${+(-x).toFixed(1)} ${unit}` : "now") },
    }));
  }

  function charts(state, height) {
    const fromZero = (values) => ({ min: 0, max: Math.max(5, 1.1 * Math.max(...values)) });
    const waiting = "Waiting for the first readings.";
    overTime("accuracy", state, [["accuracy", 4, 0]], {
      y: (values) => ({
        min: Math.max(0, Math.floor(Math.min(...values) * 20 - 0.2) / 20), max: 1,
        format: format.roundPercent,
      }),
      height: 220, marks: state.marks, nothing: state.scored ? waiting : "No labels yet.",
    });
    overTime("throughput", state, [["events", 1, 0], ["labels", 2, 2]],
      { y: fromZero, height: height - 22, nothing: waiting });
    overTime("lag", state, [["lag", 3, 1]], { y: fromZero, height, nothing: waiting });
  }

  function mix(shares) {
    if (!shares.length) return empty("No predictions yet.");
    const rest = shares.slice(SHOWN_SHARES);
    const total = (column) => rest.reduce((sum, share) => sum + share[column], 0);
    const rows = rest.length > 1
      ? [...shares.slice(0, SHOWN_SHARES), [`${rest.length} more`, total(1), total(2)]] : shares;
    return Charts.bars(rows.map(([name, lately, ever]) =>
      ({ name, value: lately, detail: `${format.percent(ever)} of all` })), format.percent);
  }

  const marks = (found) => !found.length
    ? el("p", { class: "note" }, "None found in the errors or the class mix.")
    : el("ul", { class: "marks" }, found.slice(-3).reverse().map(({ time, text }) =>
      el("li", { class: "clip", title: text }, el("time", {}, clock(time)), text)));

  const deadLetters = (letters) => !letters.length
    ? el("p", { class: "note" }, "None since the start.")
    : Charts.table(["Time", "Source", "Reason", "Message"], letters.map((letter) => [
      clock(letter.time), letter.source, letter.reason, el("code", {}, letter.excerpt),
    ]), Infinity);

  let textField = "text";
  function draw(state) {
    byId("name").textContent = state.name;
    byId("uptime").textContent = `stream-nb · up ${duration(state.uptime)}`;
    setStatus(state.status);
    show("tiles", tiles(state), Charts.tiles);
    const [names, counts] = state.confusion;
    const many = names.length > MOST_CLASSES_BESIDE_CHARTS;
    byId("confusion-card").className = many ? "card wide" : "card two";
    document.querySelector("main").classList.toggle("many-classes", many);
    show("mix", state.mix, mix);
    show("marks", state.marks, marks);
    const scored = counts.flat().reduce((sum, count) => sum + count, 0);
    const pooled = names.includes("(other)")
      ? " Rarer classes are pooled as (other), which hides the mistakes among them." : "";
    byId("confusion-note").textContent =
      scored ? `The last ${format.count(scored)} labelled events.${pooled}` : "";
    show("confusion", state.confusion, (_, width) =>
      !scored ? empty("No labels yet.")
        : Charts.confusion(names, counts, many ? width : Math.min(width, 330)));
    charts(state, many ? 190 : Math.max(190, byId("confusion").clientHeight));
    const classes = (state.model?.classes ?? []).map(({ name, telling }) =>
      ({ name, telling: telling.toSorted((a, b) => b.weight - a.weight) }));
    show("telling", classes, () => classes.some(({ telling }) => telling.length)
      ? Charts.telling(classes) : empty("No words to show yet."));
    show("dead-letters", state.dead_letters, deadLetters);
    const words = classes.flatMap(({ telling }) => telling).filter(({ kind }) => kind === "word");
    textField = words[0]?.field ?? textField;
    byId("event").placeholder = JSON.stringify({ [textField]: "…" });
  }

  function setStatus(status) {
    const pill = byId("status");
    if (pill.textContent === status) return;
    Object.assign(pill, { textContent: status, className: `pill ${status}` });
    byId("offline").hidden = status !== "offline";
  }

  async function refresh() {
    const state = await ask(`api/state?span=${byId("span").value}`)
      .then((response) => response.json()).catch(() => null);
    if (state) draw(state);
    else setStatus("offline");
  }

  function answer({ prediction, confidence, reason, probabilities, explanation }) {
    const shares = Object.entries(probabilities)
      .filter(([, share]) => share >= 0.001).sort((a, b) => b[1] - a[1]);
    const reasons = explanation.map(({ field, kind, value, weight }) =>
      ({ name: value || kind, detail: field, value: weight }));
    return [
      el("p", { class: "verdict" }, prediction == null
        ? [el("strong", {}, "No prediction"), NULL_REASONS[reason]]
        : [el("strong", {}, prediction), format.percent(confidence)]),
      shares.length > 1 || prediction == null
        ? Charts.bars(shares.map(([name, value]) => ({ name, value })), format.percent) : "",
      reasons.length ? el("h3", { class: "second" }, "Evidence for and against") : "",
      Charts.bars(reasons, (weight) => weight.toFixed(2)),
    ];
  }

  async function tryEvent() {
    const typed = byId("event").value.trim();
    const refuse = (text) => byId("answer").replaceChildren(el("p", { class: "bad" }, text));
    const response = await ask("api/try", {
      method: "POST", headers: { "Content-Type": "application/json" },
      body: typed.startsWith("{") ? typed : JSON.stringify({ [textField]: typed }),
    }).catch(() => null);
    if (!response) refuse("The worker does not answer.");
    else if (!response.ok) refuse(await response.text());
    else byId("answer").replaceChildren(...answer(await response.json()));
  }

  async function keepRefreshing() {
    try {
      if (!document.hidden) await refresh();
    } finally {
      setTimeout(keepRefreshing, REFRESH_MS);
    }
  }

  byId("try").addEventListener("click", tryEvent);
  byId("event").addEventListener("keydown", (key) => {
    if (key.key === "Enter" && (key.ctrlKey || key.metaKey)) tryEvent();
  });
  byId("span").addEventListener("change", refresh);
  keepRefreshing();
})();
