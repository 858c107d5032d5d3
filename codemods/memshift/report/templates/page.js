"use strict";
const words = document.getElementById("words");
const kind = document.getElementById("kind");
const matches = document.getElementById("matches");
const MOST_UNFOLDED = 200;

const groups = Array.from(document.querySelectorAll(".group"), (element) => {
  const heading = element.querySelector("h2 span")?.textContent ?? "";
  const items = Array.from(element.querySelectorAll(".item"), (item) => ({
    item,
    text: `${heading} ${item.textContent}`.toLowerCase(),
  }));
  return { element, items, fold: element.querySelector("details") };
});

function filter() {
  const wanted = words.value.toLowerCase().split(/\s+/).filter(Boolean);
  const narrowed = wanted.length > 0 || kind.value !== "";
  let shown = 0;
  let total = 0;
  for (const { element, items, fold } of groups) {
    let here = 0;
    let folded = 0;
    for (const { item, text } of items) {
      const fits =
        (!kind.value || item.dataset.kind === kind.value) &&
        wanted.every((word) => text.includes(word));
      if (item.hidden === fits) item.hidden = !fits;
      here += fits;
      folded += fits && item.parentNode === fold;
    }
    element.hidden = narrowed && !here;
    if (fold) {
      fold.hidden = !folded;
      fold.open = narrowed && folded <= MOST_UNFOLDED;
    }
    shown += here;
    total += items.length;
  }
  matches.value = narrowed ? `${shown.toLocaleString("en")} of ${total.toLocaleString("en")}` : "";
}

words.addEventListener("input", filter);
kind.addEventListener("change", filter);
filter();
