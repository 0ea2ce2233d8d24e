// What all parts of the page share. Users' text enters the page only as text nodes.
// These are classic scripts, since a module's import could not carry the token.
"use strict";

const $ = (id) => document.getElementById(id);
const address = (path) => path + location.search;
const counted = (count, noun) => `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${+(100 * share).toFixed(1)}%`;

let state = null; // as the server last gave it
let busy = false;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Builds a part anew only if its data has changed, so that polling costs no click or selection.
function fill(id, data, build) {
  const text = JSON.stringify(data);
  if ($(id).builtFrom === text) return;
  $(id).builtFrom = text;
  $(id).replaceChildren(...build(data));
}

// The second click of a double click would land on a row that nobody has seen.
const singleClick = (act) => (event) => event.detail < 2 && act();

function say(message) {
  $("message").textContent = message;
  $("message").hidden = !message;
}

async function ask(action, body = {}) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(address(`api/${action}`), request).catch(() => {
    throw new Error("fewlabel has stopped, so this was not saved. Earlier labels are. Start it again.");
  });
  const answer = await response.json().catch(() => ({ error: "That failed. The terminal says why." }));
  if (answer.error) throw new Error(answer.error);
  if (!state || answer.state.serial > state.serial) state = answer.state;
  return answer.result;
}

// One step at a time, so that a key never lands on a row that is not yet shown.
async function step(work) {
  if (busy) return;
  busy = true;
  document.body.ariaBusy = "true";
  say("");
  try {
    await work();
  } catch (error) {
    say(error.message);
  }
  busy = false;
  if (state) show();
  document.body.ariaBusy = "false";
}
