// The list of classes, and the box that searches it.
"use strict";

let options = [], selected = -1;
let ticked = []; // With several labels a row: those of the row at hand, until it is saved.

// Such a row's labels are stored as one text, a JSON list.
const namesIn = (label) => (label === null ? [] : state.is_multilabel ? JSON.parse(label) : [label]);
const classNoun = () => (state.is_multilabel ? "label" : "class");
const spelled = (label) => namesIn(label).join("; ") || "none";

function choose(label) {
  if (!state.is_multilabel) return giveLabel(label);
  ticked = ticked.includes(label) ? ticked.filter((each) => each !== label) : [...ticked, label];
  $("search").value ? search("") : showOptions();
}

// If classes are numbers themselves, typing one means that class.
const hasNumbers = () => !state.classes.some((each) => /^\d+$/.test(each.name));
const mayBeInstant = () => !state.classes.some((each) => /^\d/.test(each.name));

function findOptions() {
  const typed = $("search").value.trim(), wanted = typed.toLowerCase();
  const words = wanted.split(/[\s_]+/);
  const rank = ({ label, number }) => [
    label === typed,
    label.toLowerCase() === wanted,
    number === typed,
    label.toLowerCase().startsWith(wanted),
    words.every((word) => label.toLowerCase().includes(word)),
  ].indexOf(true);
  const numbered = (number) => (hasNumbers() ? String(number) : null);
  const all = [
    ...state.classes.map((each) => ({ label: each.name, title: each.name, number: numbered(each.number) })),
    ...ticked.filter((label) => !state.classes.some(({ name }) => name === label)).map((label) => ({ label, title: label })),
  ];
  if (!state.is_multilabel) all.push({ label: state.no_class, title: "None of these", number: numbered(0), special: true });
  options = all.filter((each) => rank(each) >= 0).sort((a, b) => rank(a) - rank(b));
  const creation = { label: typed, title: `New ${classNoun()}: ${typed}`, special: true };
  if (typed && !options.some((each) => rank(each) < (typed.length > 1 ? 2 : 1))) {
    // "one" or "no" is far more likely a new class than a search for "none of these".
    const isOnlyNoClass = options.length === 1 && options[0].special && !/^(0$|none)/.test(wanted);
    options.splice(isOnlyNoClass ? 0 : options.length, 0, creation);
  }
}

function showOptions() {
  const chosen = options[selected]?.label;
  findOptions();
  selected = options.findIndex((each) => each.label === chosen);
  if (selected < 0 && $("search").value.trim()) selected = 0;
  fill("classes", [options, selected, ticked], () => options.map((each, index) => element(
    "li",
    {
      id: `option-${index}`,
      role: "option",
      ariaSelected: String(index === selected),
      ariaChecked: state.is_multilabel ? String(ticked.includes(each.label)) : null,
      className: each.special ? "special" : "",
      onclick: singleClick(() => choose(each.label)),
    },
    element("bdi", {}, each.title),
    each.number ? element("kbd", {}, each.number) : "",
  )));
  $("search").setAttribute("aria-activedescendant", selected < 0 ? "" : `option-${selected}`);
  $("search").placeholder = `Search or add a ${classNoun()}`;
  $("review-heading").textContent = state.is_multilabel ? "Labels" : "Classes";
  $("one-hint").hidden = state.is_multilabel;
  $("several-hint").hidden = $("confirm").hidden = !state.is_multilabel;
  $("confirm").textContent = ticked.length ? `Save: ${ticked.join("; ")}` : "Save with no label";
  $("instant-label").hidden = !mayBeInstant();
}

function search(text) {
  $("search").value = text;
  selected = -1;
  showOptions();
}

function moveSelection(by) {
  selected = Math.min(options.length - 1, Math.max(0, selected + by));
  showOptions();
  $("classes").children[selected].scrollIntoView({ block: "nearest" });
}

$("search").oninput = () => search($("search").value);
$("instant").checked = sessionStorage.instant === "true";
$("instant").onchange = () => {
  sessionStorage.instant = $("instant").checked;
  $("search").focus();
};
