// What the other scripts share. Text goes into the page only as text, never as markup.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const articles = [...document.querySelectorAll("article")];
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

async function copy(button) {
  const text = button.previousElementSibling;
  getSelection().selectAllChildren(text);
  try {
    await navigator.clipboard.writeText(text.textContent + (button.closest(".rule") ? "\n" : ""));
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected"; // a page served over plain HTTP has no clipboard
  }
}
