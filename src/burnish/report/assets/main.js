// Shows the view that the address names, and handles the keys that work everywhere.

const overview = document.getElementById("overview");
const host = document.getElementById("view");
const searchBox = document.getElementById("search");
const tabs = [...document.querySelectorAll("nav a")];
const TAB_OF = { function: "functions", change: "changes" };

/** So many steps of the browser's history keep their views as they were left. */
const MOST_VISITS = 50;

let currentView;
let sourceView;
let currentVisit;
const visits = new Map();

const isNumber = (text) => /^\d+$/.test(text ?? "");
const numbered = (items, text) => (isNumber(text) ? items[Number(text)] : undefined);

/** Undefined for the overview, and for an address that names nothing. */
function viewAt(report, [name, first, second]) {
  switch (name) {
    case "source": {
      const file = first ? numbered(report.files, first) : (sourceView?.file ?? report.functions[0]?.file);
      if (file && sourceView?.file !== file) sourceView = new SourceView(report, file);
      return file && sourceView;
    }
    case "findings":
      return searchView(report, first, second ?? "");
    case "functions":
      return functionsView(report);
    case "function":
      return numbered(report.functions, first) && functionView(report, numbered(report.functions, first));
    case "changes":
      return changesView(report);
    case "change":
      return numbered(report.changes, first) && changeView(numbered(report.changes, first));
    case "pointers":
      return pointersView(report);
  }
}

/** An element that leaves the page forgets its scroll and its focus. */
function leaveVisit() {
  if (!currentVisit) return;
  const element = currentView?.element ?? overview;
  const scrolled = [element, ...element.querySelectorAll(".page, .list, .inspector, .figure")];
  currentVisit.scrolls = scrolled.map((each) => [each, each.scrollLeft, each.scrollTop]);
  currentVisit.focus = element.contains(document.activeElement) ? document.activeElement : undefined;
}

/** The visit of this step of the history: the one that it had, or a new one. */
function enterVisit(report, parts, isNew) {
  let visit = isNew ? undefined : visits.get(history.state);
  if (!visit) {
    visit = { view: viewAt(report, parts), scrolls: [] };
    visits.delete(history.state);
    history.replaceState(Math.random(), "");
    visits.set(history.state, visit);
    if (visits.size > MOST_VISITS) visits.delete(visits.keys().next().value);
  }
  if (visit.view instanceof SourceView) sourceView = visit.view;
  return visit;
}

/** While the reader types a search, the view is made anew and the focus stays where it is. */
function route(report, isTyping = false) {
  const parts = location.hash
    .slice(1)
    .split("/")
    .map((part) => new URLSearchParams(`part=${part}`).get("part"));
  leaveVisit();
  currentVisit = enterVisit(report, parts, isTyping);
  const view = (currentView = currentVisit.view);
  const tab = `#${view ? (TAB_OF[parts[0]] ?? parts[0]) : "overview"}`;
  for (const each of tabs) each.ariaCurrent = each.hash === tab ? "page" : null;
  [overview.hidden, host.hidden] = [Boolean(view), !view];
  if (view && host.firstChild !== view.element) host.replaceChildren(view.element);
  view?.show?.(isNumber(parts[2]) ? Number(parts[2]) : view.code.selected + 1);
  for (const [element, left, top] of currentVisit.scrolls) element.scrollTo(left, top);
  if (!isTyping) {
    searchBox.value = parts[0] === "findings" ? (parts[2] ?? "") : "";
    (currentVisit.focus?.isConnected ? currentVisit.focus : (view?.focus ?? overview)).focus({ preventScroll: true });
  }
}

function listenToSearch(report) {
  const search = () => {
    // One search is one step of the browser's history, however many letters it has.
    const address = searchAddress(currentView?.chosen ?? "all", searchBox.value);
    if (currentView?.chosen) history.replaceState(history.state, "", address);
    else history.pushState(null, "", address);
    route(report, true);
  };
  searchBox.addEventListener("input", search);
  searchBox.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && !searchBox.value) (currentView?.focus ?? overview).focus();
    if (currentView?.list && (event.key === "ArrowDown" || event.key === "Enter")) {
      event.preventDefault();
      currentView.focus.focus();
      currentView.list.show(0);
    }
  });
  if (searchBox.value) search();
}

document.addEventListener("keydown", (event) => {
  if (hasModifier(event) || event.target.matches?.("input, select")) return;
  if (event.key === "/") {
    event.preventDefault();
    searchBox.select();
    searchBox.focus();
  } else if (tabs[event.key - 1]) {
    location.hash = tabs[event.key - 1].hash;
  }
});

document.getElementById("theme").addEventListener("click", () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
});

workCardsByKeys(overview);

// An excerpt comes without its file, so a leading star has to tell that it starts in a comment.
for (const code of overview.querySelectorAll(".excerpt code")) {
  code.replaceChildren(...colourC(code.textContent, /^\s*\*[*\s/]/.test(code.textContent)));
}

/** Settles when every view works. */
const ready = loadReport().then((report) => {
  listenToSearch(report);
  addEventListener("hashchange", () => route(report));
  route(report, document.activeElement === searchBox);
  return report;
});
