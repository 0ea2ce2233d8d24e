// What is known of the model: the side panel, and the start and result of an audit.
"use strict";

const paragraphs = (texts) => texts.filter(Boolean).map((text) => element("p", {}, text));
const hint = (...children) => element("span", { className: "hint" }, ...children);

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function chart(points) {
  const most = Math.max(10, ...points.map((point) => point.labels));
  const x = (labels) => 40 + (224 * labels) / most, y = (share) => 108 - 100 * share;
  const dot = (point, share, kind, title) =>
    shape("circle", { class: kind, cx: x(point.labels), cy: y(share), r: 3 }, shape("title", {}, `${counted(point.labels, "label")}: ${title}`));
  const matches = points.filter((point) => point.guessed);
  const marks = [
    ...[0, 0.5, 1].flatMap((share) => [
      shape("line", { class: "grid", x1: x(0), x2: x(most), y1: y(share), y2: y(share) }),
      shape("text", { x: 34, y: y(share) + 4, "text-anchor": "end" }, percent(share)),
    ]),
    shape("text", { x: x(0), y: 124 }, "0"),
    shape("text", { x: x(most), y: 124, "text-anchor": "end" }, counted(most, "label")),
    shape("polyline", { class: "matched", points: matches.map((p) => `${x(p.labels)},${y(p.matched / p.guessed)}`).join(" ") }),
    ...matches.map((p) => dot(p, p.matched / p.guessed, "matched", `${p.matched} of ${p.guessed} guesses matched`)),
  ];
  for (const point of points.filter((each) => each.estimate !== null)) {
    const [low, high] = point.interval ?? [point.estimate, point.estimate];
    marks.push(
      shape("line", { class: "estimate", opacity: 0.35, x1: x(point.labels), x2: x(point.labels), y1: y(low), y2: y(high) }),
      dot(point, point.estimate, "estimate", percent(point.estimate)),
    );
  }
  return shape("svg", { viewBox: "0 0 272 128", role: "img", "aria-label": "Accuracy against labels given" }, ...marks);
}

function curve(points) {
  if (!points.some((point) => point.guessed || point.estimate !== null)) return [];
  const last = points.findLast((point) => point.guessed);
  const key = (kind, mark, text) => element("p", { className: "hint" }, element("span", { className: `key-${kind}` }, mark), text);
  return [
    chart(points),
    points.some((point) => point.estimate !== null) ? key("estimate", "● ", `${state.is_multilabel ? "Micro-F1" : "Accuracy"}, with its 95% interval.`) : "",
    last ? key("matched", "○ ", `Its guess matched your next label: lately ${last.matched} of ${last.guessed}. Picked rows are no random sample, so this is only a trend.`) : "",
  ];
}

function figures(model) {
  if (!model) return [];
  const figure = (title, value, note) => element("p", {}, element("b", {}, value), ` ${title}`, hint(note));
  const { accuracy, accepted } = model;
  return [
    accuracy
      ? figure(accuracy.title.replace(/^./, (first) => first.toLowerCase()), accuracy.value, [accuracy.interval, model.evidence && `from ${model.evidence}`].filter(Boolean).join(", "))
      : element("p", {}, "Accuracy is not known yet.", hint("Picked rows cannot show it. “Check the model” can.")),
    accepted ? figure("rows accepted", accepted.rows.toLocaleString("en-US"), `at ${percent(accepted.precision)} precision`) : "",
  ];
}

function showModel() {
  const { model, job, news } = state;
  const wanted = state.is_multilabel ? "some rows" : "rows of two classes or more";
  const idle = model ? `Fitted on ${counted(model.labels, "label")}.` : `No model yet. Label ${wanted}.`;
  $("job").textContent = job ?? news?.text ?? idle;
  $("job").dataset.state = job ? "working" : news?.kind ?? "idle";
  fill("figures", model, figures);
  fill("curve", state.curve, curve);
  fill("note-list", model?.notes ?? [], (notes) => notes.map((note) => element("li", {}, note)));
  $("notes").hidden = !model?.notes.length;
  $("links").hidden = !model;
  $("refit").disabled = $("full-refit").disabled = state.is_refitting;
  $("automatic").checked = state.is_automatic;
  $("caution").textContent = model?.caution ?? "";
}

function auditWords(kind, model) {
  if (!model) return { title: "There is no model to check yet", texts: ["Label some rows first."] };
  const ended = state.audit?.kind === kind && state.audit.ending;
  const advice = !model.caution && (state.unfitted || model.is_quick)
    && "An audit holds for one model only. For the best model, press Full refit before you start.";
  if (kind === "verdict") {
    const purpose = model.is_open
      ? "Label a few random rows to measure the accuracy, and to settle this."
      : "The verdict is settled. More rows only narrow the intervals.";
    const gain = model.gain && `${model.gain.title}: ${model.gain.value}. ${model.gain.interval}`;
    const start = model.is_open ? "Start an audit" : "Measure the accuracy further";
    return { title: model.headline, texts: [ended, model.meaning, gain, purpose, advice], start };
  }
  const { accepted, shortfall } = model;
  if (accepted) {
    const title = `${counted(accepted.rows, "row")} accepted`;
    const where = "The column “accepted” of the predictions marks them.";
    return { title, texts: [ended, accepted.text, where, shortfall], start: "Check more rows" };
  }
  const purpose = "Label random rows, and fewlabel finds the confidence above which predictions are as precise as you ask, with 95% confidence.";
  const title = shortfall ? "No rows are accepted yet" : "Which rows can you accept without checking?";
  return { title, texts: [ended, shortfall || purpose, advice], start: shortfall ? "Check more rows" : "Start an audit" };
}

function showAudit(kind) {
  const { title, texts, start } = auditWords(kind, state.model);
  $("audit-title").textContent = title;
  fill("audit-text", texts, paragraphs);
  $("start").textContent = start;
  $("start").hidden = !start;
  $("target-label").hidden = !start || kind !== "precision";
  $("start").disabled = state.is_auditing;
}

function refit(full) {
  const caution = state.model?.caution;
  if (!caution || confirm(`${caution} Refit?`)) step(() => ask("refit", { full }));
}

$("report").href = address("report");
$("predictions").href = address("predictions");
$("refit").onclick = singleClick(() => refit(false));
$("full-refit").onclick = singleClick(() => refit(true));
$("automatic").onchange = ({ target: { checked } }) => step(() => ask("automatic", { on: checked }));
$("start").onclick = () => step(() => ask("audit", { precision: mode === "precision" ? +($("target").value / 100).toFixed(6) : null }));
