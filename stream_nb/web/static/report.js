
(() => {
  const { el, format } = Charts;
  const byId = (id) => document.getElementById(id);
  const fill = (id, ...children) => byId(id).replaceChildren(...children);
  const { name, badLines, result, telling } = JSON.parse(byId("data").textContent);
  const names = result.classes.map((c) => c.name);
  const share = { min: 0, max: 1, format: format.roundPercent };
  // From the tenth below the lowest value, so that small differences near the top can be seen.
  const zoomed = (values) =>
    ({ ...share, min: Math.floor(10 * Math.min(0.9, ...values.filter((v) => v != null))) / 10 });
  const MANY_CLASSES = 12; // past this the matrix takes the page's whole width

  function showSummary() {
    fill("name", name);
    const late = result.delay ? `, each ${format.count(result.delay)} events late` : "";
    fill("method", `stream-nb predicted each of ${format.count(result.events)} events before ` +
      `seeing its label, and learned ${format.count(result.learned)} labels${late}.`);
    const warnings = result.findings.map((finding) => finding.message);
    if (badLines) warnings.push(`Bad lines left out of these figures: ${format.count(badLines)}.`);
    fill("findings", ...warnings.map((text) => el("p", { class: "warning" }, text)));
    const baselines = (figure, show) =>
      `majority ${show(result.majority[figure])}, previous label ${show(result.previous_label[figure])}`;
    fill("headline", Charts.tiles([
      { label: "Accuracy", value: format.percent(result.accuracy), note: baselines("accuracy", format.percent) },
      { label: "Macro-F1", value: format.decimal(result.macro_f1), note: baselines("macro_f1", format.decimal) },
      { label: "Log loss", value: format.decimal(result.log_loss), note: "lower is better; 0 is perfect" },
      { label: "Events scored", value: format.count(result.scored), note: `in ${format.count(names.length)} classes` },
    ]));
  }

  function showTables() {
    fill("classes", Charts.table(["Class", "Events", "Precision", "Recall", "F1"],
      result.classes.map((c) => [c.name, format.count(c.events), format.percent(c.precision),
        format.percent(c.recall), format.decimal(c.f1)])));
    const mistakes = result.confusion
      .flatMap((row, truth) => row.map((count, guess) => ({ count, truth, guess })))
      .filter(({ count, truth, guess }) => count && truth !== guess)
      .sort((a, b) => b.count - a.count)
      .slice(0, 50);
    fill("mistakes", Charts.table(["True class", "Mistaken for", "Events"], mistakes.map(
      ({ count, truth, guess }) => [names[truth], names[guess] ?? "(none)", format.count(count)]), 2));
    byId("mistakes-card").hidden = names.length <= MANY_CLASSES;
    byId("confusion-card").classList.toggle("wide", names.length > MANY_CLASSES);
    const place = new Map(names.map((className, index) => [className, index]));
    const rank = (c) => place.get(c.name) ?? names.length;
    fill("telling", Charts.telling(telling.sort((a, b) => rank(a) - rank(b))));
    byId("telling").classList.toggle("scroll", names.length > MANY_CLASSES);
  }

  function drawCurve() {
    const line = (label, figure, more) => ({
      name: label, points: result.learning_curve.map((p) => [p.events, p[figure]]), ...more,
    });
    fill("curve", Charts.lines({
      series: [
        line("stream-nb", "accuracy", { dots: result.learning_curve.length < 10 }),
        line("majority class", "majority", { dashed: true }),
        line("previous label", "previous_label", { dashed: true }),
      ],
      x: { min: 0, label: "labelled events" },
      y: zoomed(result.learning_curve.flatMap((p) => [p.accuracy, p.majority, p.previous_label])),
      width: byId("curve").clientWidth, height: 280,
    }));
  }

  function drawCalibration() {
    const most = Math.max(...result.calibration.map((bin) => bin.events));
    const points = result.calibration.map(({ confidence, accuracy, events }) => [
      confidence, accuracy,
      `${format.count(events)} events: ${format.percent(confidence)} sure, ${format.percent(accuracy)} right`,
      2.5 + 5 * Math.sqrt(events / most),
    ]);
    fill("calibration", Charts.lines({
      series: [
        { name: "share right", points, dots: true },
        { name: "perfect", points: [[0, 0], [1, 1]], dashed: true, colour: "var(--muted)" },
      ],
      x: { ...share, label: "confidence" }, y: share,
      width: byId("calibration").clientWidth, height: 280,
    }));
  }

  function drawThresholds() {
    const { precision, recall } = result.thresholds[byId("threshold-class").value];
    const at = byId("threshold-value").value;
    const along = (values) => result.threshold_values.map((value, index) => [value, values[index]]);
    fill("threshold-result", el("br"),
      `Precision ${format.percent(precision[at])}, recall ${format.percent(recall[at])}.`);
    fill("thresholds", Charts.lines({
      series: [{ name: "precision", points: along(precision) }, { name: "recall", points: along(recall) }],
      x: { ...share, label: "least confidence" }, y: zoomed([...precision, ...recall]),
      marks: [{ x: result.threshold_values[at] }],
      width: byId("thresholds").clientWidth, height: 268,
    }));
  }

  function setUpThresholds() {
    fill("threshold-class", ...result.thresholds.map((t, value) =>
      el("option", { value }, t.name ?? "every class")));
    if (names.length === 2) byId("threshold-class").value = 2; // the rarer class is the one acted on
    const offered = [0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999];
    fill("threshold-value", ...offered.map((threshold) =>
      el("option", { value: result.threshold_values.indexOf(threshold) }, format.roundPercent(threshold))));
    byId("threshold-value").value = result.threshold_values.indexOf(0.9);
    for (const id of ["threshold-class", "threshold-value"]) {
      byId(id).addEventListener("change", drawThresholds);
    }
  }

  function draw() {
    drawCurve();
    drawCalibration();
    drawThresholds();
    const unanswered = result.confusion.some((row) => row.at(-1));
    const counts = result.confusion.map((row) => (unanswered ? row : row.slice(0, -1)));
    fill("confusion", Charts.confusion(names, counts, byId("confusion").clientWidth));
  }

  showSummary();
  showTables();
  setUpThresholds();
  draw();
  addEventListener("resize", draw);
})();
