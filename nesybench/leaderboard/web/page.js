const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// Text only ever enters the page as text nodes, never as markup.
function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

let unpacked;
function data() {
  unpacked ??= (() => {
    const text = atob(document.querySelector("script[type^=application]").textContent);
    const bytes = Uint8Array.from(text, (character) => character.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    return new Response(stream).json();
  })();
  return unpacked;
}

function showSuite() {
  const sections = all("main > section");
  const chosen = sections.find((section) => `#${section.id}` === location.hash) ?? sections[0];
  for (const section of sections) section.hidden = section !== chosen;
  for (const link of all("nav a")) link.ariaCurrent = link.hash === `#${chosen.id}`;
}

function sortKey(cell) {
  if (cell.classList.contains("text")) return cell.textContent.trim() || null;
  const number = parseFloat(cell.dataset.sort ?? cell.textContent.replace(/[<,]/g, ""));
  return Number.isNaN(number) ? null : number;
}

function sortBy(heading) {
  const table = heading.closest("table");
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of all("thead th", table)) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  for (const body of table.tBodies) {
    const rows = all("tr:not(.about)", body).map((row) => [sortKey(row.cells[heading.cellIndex]), row]);
    rows.sort(([a], [b]) => {
      if (a === null || b === null) return (a === null) - (b === null); // empty cells stay last
      return sign * (typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : a - b);
    });
    body.append(...rows.map(([, row]) => row));
  }
}

// Commas separate alternatives; a row must hold every word of one of them.
function filter(section) {
  const task = section.querySelector("select").value;
  const query = section.querySelector("input").value.toLowerCase();
  const alternatives = query.split(",").map((part) => part.match(/\S+/g)).filter(Boolean);
  let shown = 0;
  for (const body of all(".results tbody", section)) {
    const rows = all("tr[data-module]", body);
    for (const row of rows) {
      const text = `${body.dataset.task} ${row.dataset.module}`.toLowerCase();
      const matches = alternatives.some((words) => words.every((word) => text.includes(word)));
      row.hidden = (task !== "" && task !== body.dataset.task) || (alternatives.length > 0 && !matches);
      shown += !row.hidden;
    }
    body.hidden = rows.every((row) => row.hidden);
  }
  section.querySelector("output").value = `${shown} of ${all(".results tr[data-module]", section).length} rows`;
}

function grid(title, headings, rows) {
  if (rows.length === 0) return [];
  const line = (tag, cells) => element("tr", ...cells.map((cell) => element(tag, cell)));
  const body = element("tbody", ...rows.map((row) => line("td", row)));
  const frame = element("div", element("table", element("thead", line("th", headings)), body));
  frame.className = "scroll";
  return [element("h3", title), frame];
}

async function showDetails(target) {
  const { module } = target.closest("[data-module]").dataset;
  const { task } = target.closest("[data-task]").dataset;
  const { common, runs, tests } = (await data()).details[target.closest("section").id][task][module];
  const spaced = (name) => name.replaceAll("_", " ");
  const columns = Object.values(runs);
  const facts = Object.entries(common).map(([name, value]) => {
    const fact = element("div", element("dt", spaced(name)), element("dd", value));
    fact.classList.toggle("long", value.length > 20);
    return fact;
  });
  document.querySelector("dialog h2").textContent = `${module} on ${task}`;
  document.querySelector("dialog > div").replaceChildren(
    element("h3", "Provenance"),
    element("dl", ...facts),
    ...grid("Runs", Object.keys(runs).map(spaced), (columns[0] ?? []).map((_, at) => columns.map((cells) => cells[at]))),
    ...grid("Is it better than", ["module", "shared seeds", "lead (points)", "p", "Holm"], tests),
  );
  document.querySelector("dialog").showModal();
}

async function download(name) {
  const link = element("a");
  link.href = URL.createObjectURL(new Blob([(await data()).downloads[name]], { type: "text/csv" }));
  link.download = name;
  link.click();
}

document.addEventListener("click", (event) => {
  const { target } = event;
  if (target.matches("nav a")) {
    event.preventDefault(); // following the link would scroll the tabs out of sight
    history.pushState(null, "", target.hash);
    showSuite();
  } else if (target.closest(".sortable thead th")) sortBy(target.closest("th"));
  else if (target.closest(".results td button, .glance td[data-module]")) showDetails(target);
  else if (target.dataset.download) download(target.dataset.download);
});
document.addEventListener("input", ({ target }) => filter(target.closest("section")));
addEventListener("hashchange", showSuite);
showSuite();
all("main > section").forEach(filter);
