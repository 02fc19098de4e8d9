// Finds cards by ID. Without it, they are all listed and the browser's own search finds them.
const MOST_SHOWN = 12;
const search = document.querySelector(".search");
const list = document.querySelector(".cards");
const plain = (text) => text.normalize("NFKC").toLowerCase().trim();
const cards = [...list.children].map((card) => ({
  card,
  names: [...card.querySelectorAll("summary strong, summary small")].map((name) => plain(name.textContent)),
}));

function show() {
  const wanted = plain(search.firstElementChild.value);
  const exact = cards.filter(({ names }) => names.includes(wanted));
  const partial = cards.filter(({ names }) => names.some((name) => name.includes(wanted)));
  const found = [...new Set([...exact, ...partial])];
  const shown = found.slice(0, Math.max(MOST_SHOWN, exact.length));
  const opened = exact.length || (found.length === 1 || !wanted ? 1 : 0);
  shown.forEach(({ card }, place) => (card.open = place < opened));
  list.replaceChildren(...shown.map(({ card }) => card));
  search.lastElementChild.textContent = found.length
    ? `Showing ${shown.length} of ${found.length.toLocaleString("en")}.`
    : "No ID matches.";
}

search.hidden = false;
list.classList.add("found");
search.addEventListener("input", show);
show();
