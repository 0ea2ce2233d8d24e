// The row at hand, the keys, and the tabs.
"use strict";

const MODES = ["suggest", "verdict", "precision", "saved"];
const POLL_MS = 500;
let mode; // It is kept in the address, and so survives a reload.
let current = null; // Only the user moves on from a row: a refit never swaps it.
let trail = []; // this tab's steps, for undo
const pictures = new Map(); // of the next rows, loaded ahead

const pictureOf = (entry) => address(`picture/${entry.row}/${entry.mark}`);
const isAuditing = () => state.audit?.kind === mode && !state.audit.ending;
const upcoming = () => (mode === "suggest" ? state.next : isAuditing() ? state.audit.next : []);

// The server stores a label only if the row still has the one that this tab saw. Says if it did.
async function save(entry, label) {
  const found = await ask("label", { row: entry.row, mark: entry.mark, label, previous: entry.label });
  entry.label = found.label;
  const sorted = (text) => text && JSON.stringify(namesIn(text).sort());
  if (!found.is_stored && sorted(found.label) !== sorted(label)) {
    throw new Error(`Another tab has ${found.label ? `labeled this row “${spelled(found.label)}”` : "removed this label"}, so nothing was changed.`);
  }
  return found.is_stored;
}

function moveTo(entry) {
  current = entry;
  scrollTo(0, 0);
}

function giveLabel(label) {
  if (!current || $("row").querySelector("img")?.complete === false) return;
  step(async () => {
    const entry = current, before = entry.label;
    search(""); // now, since the user may type on while the label is saved
    if (await save(entry, label)) trail.push(() => save(entry, before).then(() => entry));
    if (mode === "saved") await loadSaved();
    moveTo(null);
  });
}

const saveTicked = () => giveLabel(JSON.stringify(ticked));

const skip = () => current && step(async () => {
  const entry = current;
  search("");
  if (mode !== "saved") {
    await ask("skip", { row: entry.row, skipped: true });
    trail.push(() => ask("skip", { row: entry.row, skipped: false }).then(() => entry));
  }
  moveTo(null);
});

const undo = () => trail.length && step(async () => moveTo(await trail.pop()()));

function pictureElement(entry) {
  const source = pictureOf(entry);
  if (!pictures.has(source)) pictures.set(source, element("img", { src: source, alt: "The row's picture" }));
  if (pictures.size > 10) pictures.delete(pictures.keys().next().value);
  return pictures.get(source);
}

function rowContent(entry) {
  if (!entry) return [element("p", { className: "hint" }, state.is_working ? "One moment…" : "No row is left to label.")];
  const text = (value) => element("bdi", {}, value);
  const identity = [`Row ${entry.row}`, ...entry.names.map((pair) => pair.join(": "))];
  if (entry.label) identity.push(`labeled “${spelled(entry.label)}”`);
  const parts = [element("p", { className: "hint" }, text(identity.join(" · ")))];
  if (entry.picture) {
    const onclick = () => {
      $("zoom").firstChild.src = pictureOf(entry);
      $("zoom").showModal();
    };
    parts.push(element("button", { className: "picture", title: "Enlarge", onclick }, pictureElement(entry)));
  }
  const isAlone = entry.texts.length === 1 && !entry.values.length && !entry.picture;
  for (const [name, value] of entry.texts) {
    parts.push(element("div", {}, isAlone ? "" : element("p", { className: "hint" }, name), element("p", { className: "text" }, text(value))));
  }
  const pairs = entry.values.map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, text(value))));
  return [...parts, element("dl", {}, ...pairs)];
}

function showWork() {
  const audit = isAuditing() ? state.audit : null;
  const isNew = $("row").dataset.row !== String(current?.row ?? "");
  fill("row", [current, !current && state.is_working], () => rowContent(current));
  $("row").dataset.row = current?.row ?? "";
  if (isNew) ticked = state.is_multilabel ? namesIn(current?.label ?? null) : [];
  upcoming().filter((entry) => entry.picture).forEach(pictureElement);
  Object.assign($("bar"), audit ? { max: audit.total, value: audit.labeled } : { max: state.step, value: state.unfitted });
  $("bar").style.visibility = audit || (mode === "suggest" && state.is_automatic) ? "" : "hidden";
  $("bar").title = audit ? "" : "Until the next refit";
  $("count").textContent = audit ? `${audit.labeled} of ${audit.total} labeled` : `${counted(state.saved, "label")} saved`;
  $("undo").disabled = !trail.length;
  $("skip").disabled = !current;
  $("skip").firstChild.data = mode === "saved" ? "Back " : "Skip ";
  $("finish").hidden = !audit;
  showOptions();
  if (isNew) $("search").focus({ preventScroll: true });
}

function show() {
  const isAudit = mode === "verdict" || mode === "precision";
  if (isAudit && !isAuditing()) [current, trail] = [null, []];
  current ??= upcoming()[0] ?? null;
  const isLabeling = mode === "suggest" || isAuditing() || current !== null;
  $("name").textContent = state.name;
  for (const name of MODES) $(name).ariaPressed = String(name === mode);
  $("work").hidden = $("choice").hidden = !isLabeling;
  $("audit").hidden = isLabeling || !isAudit;
  $("review").hidden = isLabeling || isAudit;
  if (isLabeling) showWork();
  else $("row").dataset.row = "";
  if (isAudit) showAudit(mode);
  if (mode === "saved") showSaved();
  showModel();
}

const enter = (wanted) => step(async () => {
  [mode, current, trail] = [wanted, null, []];
  history.replaceState(null, "", `#${mode}`);
  await (mode === "saved" ? loadSaved() : ask("state"));
  search("");
});

async function poll() {
  try {
    if (!busy) await ask("state");
    if (!busy) show();
  } catch {
    $("job").textContent = "fewlabel does not answer. Your labels are saved.";
    $("job").dataset.state = "failed";
  }
  setTimeout(poll, state?.is_working && !current ? POLL_MS / 5 : POLL_MS);
}

document.addEventListener("keydown", (event) => {
  if (event.isComposing || event.ctrlKey || event.metaKey || event.altKey || $("work").hidden || $("zoom").open) return;
  const isBlank = $("search").value === "", isOnControl = event.target.matches("button, a, summary, [type=checkbox]");
  const instant = isBlank && $("instant").checked && mayBeInstant() && options.find((each) => each.number === event.key);
  const togglesSeveral = state.is_multilabel && isBlank && !isOnControl;
  const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (move) moveSelection(move);
  else if (event.repeat && (isBlank || event.key === "Enter")) {
    // A key that is held down would label rows unseen.
  } else if (instant) choose(instant.label);
  else if (event.key === "Enter" && togglesSeveral && (ticked.length || selected < 0)) saveTicked();
  else if (event.key === "Enter" ? !isOnControl : event.key === " " && togglesSeveral) options[selected] && choose(options[selected].label);
  else if (event.key === "ArrowRight" && isBlank) skip();
  else if (event.key === "ArrowLeft" && isBlank) undo();
  else if (event.key === "Escape") search("");
  else {
    if (event.key.length === 1 && !(isOnControl && event.key === " ")) $("search").focus();
    return;
  }
  event.preventDefault();
});
$("confirm").onclick = singleClick(saveTicked);
$("skip").onclick = singleClick(skip);
$("undo").onclick = singleClick(undo);
$("finish").onclick = () => step(() => ask("finish"));
$("zoom").onclick = () => $("zoom").close();
$("zoom").onclose = () => $("search").focus();
for (const name of MODES) $(name).onclick = () => enter(name);

enter(MODES.find((name) => location.hash === `#${name}`) ?? "suggest").then(poll);
