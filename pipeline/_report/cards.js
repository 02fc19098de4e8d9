// Finds cards by ID, and prints one. Without it, the browser's own search finds them in the list.
const MOST_SHOWN = 6;
const MOST_FOUND = 100;
const search = document.querySelector(".search");
const list = document.querySelector(".cards");
const button = document.querySelector("template").content.firstElementChild;
const plain = (text) => text.normalize("NFKC").toLowerCase().trim();
const cards = [...list.children].map((card) => ({
  card,
  names: [...card.querySelectorAll("summary strong, summary small")].map((name) => plain(name.textContent)),
  marks: [...card.querySelectorAll("summary em")].map((mark) => mark.textContent),
}));

function show() {
  const wanted = plain(search.firstElementChild.value);
  const exact = cards.filter(({ names }) => names.includes(wanted));
  const partial = cards.filter(({ names, marks }) => marks.includes(wanted) || names.some((name) => name.includes(wanted)));
  const found = [...new Set([...exact, ...partial])];
  const shown = found.slice(0, Math.max(wanted ? MOST_FOUND : MOST_SHOWN, exact.length));
  const opened = exact.length || Number(found.length === 1);
  shown.forEach(({ card }, place) => {
    card.open = place < opened;
    card.classList.toggle("printed", Boolean(wanted) && opened === 1 && card.open);
    if (!card.querySelector("button")) card.append(button.cloneNode(true));
  });
  list.replaceChildren(...shown.map(({ card }) => card));
  search.lastElementChild.textContent = found.length
    ? `Showing ${shown.length} of ${found.length.toLocaleString("en")}.`
    : "No ID matches.";
}

list.addEventListener("click", ({ target }) => {
  if (!target.matches("button")) return;
  for (const card of list.children) card.classList.toggle("printed", card.contains(target));
  addEventListener("afterprint", () => target.parentElement.classList.remove("printed"), { once: true });
  print();
});
search.hidden = false;
list.classList.add("found");
search.addEventListener("input", show);
show();
