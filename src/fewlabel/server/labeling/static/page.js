// Users' text enters the page only as text nodes.
const $ = (id) => document.getElementById(id);
let status = { classes: [], saved: 0 };
let mode, rows = [], position = 0, trail = [], options = [], selected = -1, busy = false;

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

async function ask(action, body = {}) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${action}`, request).catch(() => {
    throw new Error("fewlabel has stopped, so this was not saved. Earlier labels are. Start it again.");
  });
  const answer = await response.json().catch(() => ({ error: "That failed. The terminal says why." }));
  if (answer.error) throw new Error(answer.error);
  status = answer.status;
  return answer.result;
}

// One step at a time, so that a key never lands on a row that is not yet shown.
async function step(work, waiting) {
  if (busy) return;
  busy = true;
  document.body.ariaBusy = "true";
  $("message").hidden = true;
  if (waiting) $("row").replaceChildren(element("p", waiting));
  try {
    await work();
  } catch (error) {
    $("message").textContent = error.message;
    $("message").hidden = false;
  }
  busy = false;
  show();
  document.body.ariaBusy = "false";
}

async function load(wanted) {
  [rows, mode, trail] = [await ask("rows", { mode: wanted }), wanted, []];
  moveFrom(0);
}

function moveFrom(start) {
  const next = rows.findIndex((each, index) => index >= start && each.label === null);
  position = next < 0 ? rows.length : next;
  $("search").value = "";
}

async function save(entry, label) {
  await ask("label", { row: entry.row, mark: entry.mark, label });
  entry.label = label;
}

const settle = (label) => rows[position] && step(async () => {
  if (label !== null) await save(rows[position], label);
  trail.push(position);
  moveFrom(position + 1);
});

const undo = () => trail.length && step(async () => {
  await save(rows[trail.at(-1)], null);
  moveFrom(trail.pop());
});

const open = (wanted) => step(() => load(wanted), "Picking rows…");
const run = (action, waiting) => step(async () => {
  await ask(action);
  await load(mode);
}, waiting);

// Digits are for typing if any class begins with one.
const hasShortcuts = () => !status.classes.some((name) => /^\d/.test(name));

function findOptions() {
  const typed = $("search").value.trim(), wanted = typed.toLowerCase();
  const words = wanted.split(/[\s_]+/);
  const rank = (name) => (name === typed ? 0 : name.toLowerCase() === wanted ? 1 : name.toLowerCase().startsWith(wanted) ? 2 : 3);
  const fits = (name) => words.every((word) => name.toLowerCase().includes(word));
  const shortcut = (key) => (!typed && hasShortcuts() && key < 10 ? String(key) : "");
  options = status.classes.filter(fits).sort((a, b) => rank(a) - rank(b))
    .map((name, index) => ({ label: name, title: name, key: shortcut(index + 1) }));
  if (fits(status.no_class)) options.push({ label: status.no_class, title: "None of these", key: shortcut(0), special: true });
  if (typed && !options.some((each) => rank(each.label) < (typed.length > 1 ? 2 : 1))) {
    options.push({ label: typed, title: `New class: ${typed}`, special: true });
  }
  selected = typed ? 0 : -1;
  showOptions();
}

function showOptions() {
  $("classes").replaceChildren(...options.map((each, index) => {
    const item = element("li", element("bdi", each.title), ...(each.key ? [element("kbd", each.key)] : []));
    Object.assign(item, { id: `option-${index}`, role: "option", ariaSelected: String(index === selected) });
    item.classList.toggle("special", Boolean(each.special));
    item.onclick = () => settle(each.label);
    return item;
  }));
  $("search").setAttribute("aria-activedescendant", selected < 0 ? "" : `option-${selected}`);
  $("classes").children[selected]?.scrollIntoView({ block: "nearest" });
}

function rowContent(entry) {
  if (!entry) {
    const next = mode === "audit" ? "Update the verdict, and any skipped rows come again." : "Refit to use the labels.";
    return element("p", rows.length ? `That was the last of this batch. ${next}` : "No row is left to label.");
  }
  if (entry.has_picture) return Object.assign(element("img"), { src: `picture/${entry.row}`, alt: `Row ${entry.row}` });
  if (entry.fields.length === 1) return element("p", element("bdi", entry.fields[0][1]));
  return element("dl", ...entry.fields.flatMap(([name, text]) => [element("dt", name), element("dd", element("bdi", text))]));
}

function show() {
  const done = rows.filter((each) => each.label !== null).length;
  $("name").textContent = status.name;
  $("headline").textContent = status.headline;
  $("figures").replaceChildren(...(status.figures ?? []).map(([title, value, interval]) =>
    element("p", `${title}: `, element("b", value), interval && ` (${interval})`)));
  $("evidence").textContent = status.evidence && `Based on ${status.evidence}.`;
  $("saved").textContent = `Labels saved from this page: ${status.saved}.`
    + (mode === "audit" ? " A refit trains on them, and so ends this audit." : "");
  Object.assign($("bar"), { max: rows.length || 1, value: done });
  $("count").textContent = `${done} of ${rows.length} labeled`;
  $("row").replaceChildren(rowContent(rows[position]));
  $("row").dataset.row = rows[position]?.row ?? "";
  $("row").scrollTop = 0;
  for (const name of ["audit", "suggest"]) $(name).ariaPressed = String(name === mode);
  $("judge").hidden = mode !== "audit";
  $("refit").classList.toggle("main", mode !== "audit");
  $("undo").disabled = !trail.length;
  $("skip").disabled = !rows[position];
  findOptions();
  $(rows[position] ? "search" : mode === "audit" ? "judge" : "refit").focus({ preventScroll: true });
}

document.addEventListener("keydown", (event) => {
  if (event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
  const isBlank = $("search").value === "", isOnButton = event.target.tagName === "BUTTON";
  const shortcut = isBlank && options.find((each) => each.key === event.key);
  const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (move) {
    selected = Math.min(options.length - 1, Math.max(0, selected + move));
    showOptions();
  } else if (event.repeat && (isBlank || event.key === "Enter")) {
    // A key that is held down would label rows unseen.
  } else if (shortcut) settle(shortcut.label);
  else if (event.key === "Enter" && !isOnButton) options[selected] && settle(options[selected].label);
  else if (event.key === "ArrowRight" && isBlank) settle(null);
  else if (event.key === "ArrowLeft" && isBlank) undo();
  else if (event.key === "Escape") {
    $("search").value = "";
    findOptions();
  } else {
    if (event.key.length === 1 && !isOnButton) $("search").focus();
    return;
  }
  event.preventDefault();
});
$("search").oninput = findOptions;
$("skip").onclick = () => settle(null);
$("undo").onclick = undo;
$("audit").onclick = () => open("audit");
$("suggest").onclick = () => open("suggest");
$("judge").onclick = () => run("judge", "Updating the verdict…");
$("refit").onclick = () => run("refit", "Refitting. The terminal shows the progress…");

step(async () => {
  await ask("status");
  await load(status.is_open ? "audit" : "suggest");
}, "Picking rows…");
