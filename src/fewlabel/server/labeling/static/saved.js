// The saved labels: to see, correct and remove them, and to rename or merge their classes.
"use strict";

const PAGE_LENGTH = 50;
const review = { name: null, most: PAGE_LENGTH, entries: [], total: 0 };

async function loadSaved(changes = {}) {
  Object.assign(review, changes);
  Object.assign(review, await ask("saved", { name: review.name, most: review.most }));
}

function savedItem(entry) {
  const button = (title, act) => element("button", { onclick: singleClick(() => step(act)) }, title);
  const item = element(
    "li",
    {},
    element("span", {}, entry.picture ? element("img", { src: pictureOf(entry), alt: "", loading: "lazy" }) : "", element("bdi", {}, entry.summary)),
    element("b", {}, element("bdi", {}, spelled(entry.label))),
    button("Change", () => (current = entry)),
    button("Remove", async () => {
      await save(entry, null);
      await loadSaved();
    }),
  );
  item.dataset.row = entry.row;
  return item;
}

function showSaved() {
  $("review-title").textContent = `${counted(review.total, "label")} from this page, newest first`;
  fill("labels", review.entries, (entries) => entries.map(savedItem));
  $("more").hidden = review.entries.length === review.total;
  const all = { name: null, count: state.saved };
  fill("review-classes", [[all, ...state.classes], review.name], ([classes]) => classes.map(({ name, count }) => element("li", {}, element(
    "button",
    { ariaPressed: String(name === review.name), onclick: () => step(() => loadSaved({ name, most: PAGE_LENGTH })) },
    element("bdi", {}, name ?? "All"),
    element("span", {}, String(count)),
  ))));
  fill("names", state.classes, (classes) => classes.map(({ name }) => element("option", { value: name })));
  $("renaming").hidden = review.name === null;
}

function rename() {
  const old = review.name, typed = $("new-name").value.trim();
  const other = state.classes.find(({ name }) => name !== old && name.toLowerCase() === typed.toLowerCase());
  if (other && !confirm(`Merge “${old}” into “${other.name}”? This cannot be undone.`)) return;
  step(async () => {
    const name = await ask("rename", { old, new: typed });
    $("new-name").value = "";
    await loadSaved({ name });
  });
}

$("more").onclick = () => step(() => loadSaved({ most: review.most + PAGE_LENGTH }));
$("rename").onclick = singleClick(rename);
$("new-name").onkeydown = (event) => event.key === "Enter" && !event.isComposing && rename();
