// Shows the view that the address names, and handles the keys that work everywhere.

const overview = document.getElementById("overview");
const host = document.getElementById("view");
const searchBox = document.getElementById("search");
const tabs = [...document.querySelectorAll("nav a")];
const TAB_OF = { function: "functions", change: "changes" };

let currentView;
let sourceView;

/** Undefined for the overview, and for an address that names nothing. */
function viewAt(report, [name, first, second]) {
  switch (name) {
    case "source": {
      const file = report.files[first] ?? sourceView?.file ?? report.functions[0]?.file;
      if (file && sourceView?.file !== file) sourceView = new SourceView(report, file);
      return sourceView;
    }
    case "findings":
      return searchView(report, first || "all", second ?? "");
    case "functions":
      return functionsView(report);
    case "function":
      return report.functions[first] && functionView(report, report.functions[first]);
    case "changes":
      return changesView(report);
    case "change":
      return report.changes[first] && changeView(report.changes[first]);
    case "pointers":
      return pointersView(report);
  }
}

function route(report, takesFocus = true) {
  const parts = location.hash
    .slice(1)
    .split("/")
    .map((part) => new URLSearchParams(`part=${part}`).get("part"));
  const view = (currentView = viewAt(report, parts));
  const tab = `#${view ? (TAB_OF[parts[0]] ?? parts[0]) : "overview"}`;
  for (const each of tabs) each.ariaCurrent = each.hash === tab ? "page" : null;
  [overview.hidden, host.hidden] = [Boolean(view), !view];
  if (view && host.firstChild !== view.element) host.replaceChildren(view.element);
  view?.show?.(Number(parts[2]) || view.code.selected + 1);
  if (takesFocus) {
    searchBox.value = parts[0] === "findings" ? (parts[2] ?? "") : "";
    (view?.focus ?? overview).focus({ preventScroll: true });
  }
}

function listenToSearch(report) {
  const search = () => {
    // One search is one step of the browser's history, however many letters it has.
    history[location.hash.startsWith("#findings") ? "replaceState" : "pushState"](
      null,
      "",
      searchAddress("all", searchBox.value),
    );
    route(report, false);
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

// An excerpt comes without its file, so a leading star has to tell that it starts in a comment.
for (const code of overview.querySelectorAll(".excerpt code")) {
  code.replaceChildren(...colourC(code.textContent, /^\s*\*[*\s/]/.test(code.textContent)));
}

/** Settles when every view works. */
const ready = loadReport().then((report) => {
  listenToSearch(report);
  addEventListener("hashchange", () => route(report));
  route(report, document.activeElement !== searchBox);
  return report;
});
