// Search, filters and links for a plan's page. It only hides, opens and marks what is there.

/**
 * @typedef {object} Resource
 * @property {HTMLElement} element
 * @property {Set<string>} facets as in `kind=Secret`
 * @property {string} text in lower case
 */

// A shorter word matches nearly everywhere, and opening every match of a large plan would stall the typing.
const SHORTEST_MARKED = 3;
const MOST_MARKED = 50;

const form = /** @type {HTMLFormElement} */ (document.getElementById("filters"));
const search = /** @type {HTMLInputElement} */ (form.querySelector("input"));
const count = /** @type {HTMLOutputElement} */ (form.querySelector("output"));
const selects = [...form.querySelectorAll("select")];
const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const notice = /** @type {HTMLElement} */ (document.getElementById("notice"));

/** @type {Resource[]} */
const resources = [...document.querySelectorAll("article")].map((element) => {
  // People also name a resource as kubectl does: `deployment/web`.
  const short = element.id.replace(/\/.*\//, "/");
  return {
    element,
    facets: new Set(element.dataset.facets?.split("\n").filter(Boolean)),
    text: `${element.textContent} ${element.id} ${short}`.toLowerCase(),
  };
});

/** @type {HTMLDetailsElement[]} */
let openedBySearch = [];

/** @returns {number} how much of the window the filters cover, once they stick to its top */
function barHeight() {
  return getComputedStyle(form).position === "sticky" ? form.offsetHeight : 0;
}

/** @param {string} text an empty one hides the notice */
function tell(text) {
  notice.hidden = !text;
  notice.children[0].textContent = text;
}

/** @returns {void} */
function filter() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const found = resources.filter(({ text }) => words.every((it) => text.includes(it)));
  /** @type {(among: HTMLSelectElement[]) => Resource[]} */
  const passing = (among) =>
    found.filter(({ facets }) => among.every((it) => !it.value || facets.has(`${it.name}=${it.value}`)));

  const shown = new Set(passing(selects));
  for (const resource of resources) {
    resource.element.hidden = !shown.has(resource);
  }
  for (const section of document.querySelectorAll("section")) {
    section.hidden = !section.querySelector("article:not([hidden])");
  }
  for (const select of selects) {
    const candidates = passing(selects.filter((it) => it !== select));
    for (const option of [...select.options].filter((it) => it.value)) {
      const facet = `${select.name}=${option.value}`;
      option.text = `${option.value} (${candidates.filter((it) => it.facets.has(facet)).length})`;
    }
  }
  // The list of images is no resource, and has no facets.
  const counted = resources.filter((it) => it.facets.size > 0);
  count.value = `${counted.filter((it) => shown.has(it)).length} of ${counted.length}`;
  tell(shown.size === 0 && resources.length > 0 ? "No change matches the search and the filters." : "");
  mark([...shown].slice(0, MOST_MARKED), words.filter((it) => it.length >= SHORTEST_MARKED));
}

/**
 * Marks `words` in `among`, and opens what hides them.
 * @param {Resource[]} among
 * @param {string[]} words in lower case
 */
function mark(among, words) {
  for (const details of openedBySearch) {
    details.open = false;
  }
  openedBySearch = [];
  const marks = window.Highlight && new Highlight();
  const pattern = new RegExp(words.map((it) => it.replace(/[^\w]/g, "\\$&")).join("|"), "gi");
  for (const { element } of words.length > 0 ? among : []) {
    const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    for (let node = texts.nextNode(); node; node = texts.nextNode()) {
      for (const match of (node.nodeValue ?? "").matchAll(pattern)) {
        const [startOffset, endOffset] = [match.index, match.index + match[0].length];
        marks?.add(new StaticRange({ startContainer: node, startOffset, endContainer: node, endOffset }));
        const details = node.parentElement?.closest("details");
        if (details && !details.open) {
          details.open = true;
          openedBySearch.push(details);
        }
      }
    }
  }
  CSS.highlights?.set("match", marks);
}

/** Filters, and goes to the first result if the reader has scrolled past it. */
function filterFromTop() {
  filter();
  window.scrollBy(0, Math.min(0, main.getBoundingClientRect().top - barHeight()));
}

/** @returns {void} */
function clear() {
  form.reset();
  filter();
}

/** @returns {void} */
function openLinked() {
  // An id has no other character that a program might have encoded on the way.
  const id = location.hash.slice(1).replace(/%(2F|3A|7E)/gi, (it) => decodeURIComponent(it));
  const linked = document.getElementById(id);
  if (!linked) {
    if (id) {
      tell(`This plan has no change to ${id}.`);
      notice.scrollIntoView();
    }
    return;
  }
  if (linked.hidden || !notice.hidden) {
    clear();
  }
  // A CRD's schema and descriptions stay closed, since they can fill many screens.
  for (const details of [linked.closest("details"), linked.querySelector("details.changes")]) {
    details?.setAttribute("open", "");
  }
  linked.scrollIntoView();
}

/** @returns {void} */
function measureBar() {
  document.documentElement.style.setProperty("--bar", `${barHeight()}px`);
}

form.addEventListener("input", filterFromTop);
form.addEventListener("change", filterFromTop);
form.addEventListener("submit", (event) => event.preventDefault());
notice.children[1].addEventListener("click", clear);
window.addEventListener("hashchange", openLinked);
// A link to where the page is already changes no hash.
document.querySelector("nav")?.addEventListener("click", (event) => {
  if (event.target instanceof HTMLAnchorElement && event.target.hash === location.hash) {
    openLinked();
  }
});
// After Back, the browser restores the controls without an event, and only once the page is shown.
window.addEventListener("pageshow", () =>
  setTimeout(() => {
    if (search.value || selects.some((it) => it.value)) {
      filter();
    }
  }),
);
// The browser holds what lies under the filters to be in view, and does not scroll to it.
main.addEventListener("focusin", ({ target }) => {
  if (target instanceof HTMLElement && target.getBoundingClientRect().top < barHeight()) {
    target.scrollIntoView();
  }
});
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== search) {
    event.preventDefault();
    search.focus();
  }
});

form.hidden = false;
new ResizeObserver(measureBar).observe(form);
filter();
measureBar();
openLinked();
