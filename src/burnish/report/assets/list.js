// A list of any length, of which only the rows in view exist. It is worked by mouse or keyboard.

const SPARE_ROWS = 20;

class LongList {
  static #made = 0;
  #id = `list-${LongList.#made++}`;
  #drawn = new Map();
  #options;
  selected = -1;

  /** `draw(index)` gives a row's children. `select` hears of each move, and `open` of a click or of Enter. */
  constructor(options) {
    this.#options = options;
    const { count, height, label, classes = "" } = options;
    this.rows = html("div", { class: "rows", style: `height: ${count * height}px`, role: "presentation" });
    this.element = html(
      "div",
      { class: `list ${classes}`, tabindex: 0, role: "listbox", "aria-label": label },
      this.rows,
    );
    this.element.addEventListener("scroll", () => this.#draw());
    this.element.addEventListener("keydown", (event) => this.#press(event));
    this.element.addEventListener("click", (event) => this.#click(event));
    new ResizeObserver(() => this.#draw()).observe(this.element);
  }

  /** Select a row and bring it into view: by the least scroll, or else with its surroundings. */
  show(index, withSurroundings = false) {
    const { count, height } = this.#options;
    if (!count) return;
    this.#drawn.get(this.selected)?.setAttribute("aria-selected", false);
    this.selected = Math.max(0, Math.min(index, count - 1));
    const top = this.selected * height;
    const { scrollTop, clientHeight } = this.element;
    const nearest = Math.min(top, Math.max(scrollTop, top + height - clientHeight));
    this.element.scrollTop = withSurroundings && nearest !== scrollTop ? top - clientHeight / 3 : nearest;
    this.#draw();
    this.#drawn.get(this.selected)?.setAttribute("aria-selected", true);
    this.element.setAttribute("aria-activedescendant", `${this.#id}-${this.selected}`);
    this.#options.select?.(this.selected);
  }

  #draw() {
    const { count, height } = this.#options;
    const { scrollTop, clientHeight } = this.element;
    const first = Math.max(0, Math.floor(scrollTop / height) - SPARE_ROWS);
    const end = Math.min(count, Math.ceil((scrollTop + clientHeight) / height) + SPARE_ROWS);
    for (const [index, row] of this.#drawn) {
      if (index < first || index >= end) {
        row.remove();
        this.#drawn.delete(index);
      }
    }
    // Rows stay in their order in the document, so that text can be selected across them.
    for (let index = end - 1; index >= first; index--) {
      if (this.#drawn.has(index)) continue;
      this.#drawn.set(index, this.#row(index));
      this.rows.insertBefore(this.#drawn.get(index), this.#drawn.get(index + 1) ?? null);
    }
  }

  #row(index) {
    const { count, height, draw } = this.#options;
    return html(
      "div",
      {
        class: "row",
        id: `${this.#id}-${index}`,
        style: `top: ${index * height}px; height: ${height}px`,
        role: "option",
        "aria-selected": index === this.selected,
        "aria-posinset": index + 1,
        "aria-setsize": count,
      },
      draw(index),
    );
  }

  #click(event) {
    const row = event.target.closest(".row");
    if (!row) return;
    this.show(row.getAttribute("aria-posinset") - 1);
    this.#options.open?.(this.selected);
  }

  #press(event) {
    const { count, height, open } = this.#options;
    const page = Math.floor(this.element.clientHeight / height) - 1;
    const step = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1, PageDown: page, PageUp: -page, End: count, Home: -count }[
      event.key
    ];
    if (hasModifier(event)) return;
    if (step) this.show(this.selected + step);
    else if (event.key === "Enter" && this.selected >= 0) open?.(this.selected);
    else return;
    event.preventDefault();
  }
}

const hasModifier = (event) => event.ctrlKey || event.metaKey || event.altKey;
