// A list of any length, of which only the rows in view exist. It is worked by mouse or keyboard.

const SPARE_ROWS = 20;

class LongList {
  static #made = 0;
  #id = `list-${LongList.#made++}`;
  #drawn = new Map();
  #options;
  #tops;
  selected = -1;

  /**
   * `draw(index)` gives a row's children. `select` hears of each move, and `open` of a click or of Enter.
   * The rows in the set `doubled` have twice the height.
   */
  constructor(options) {
    this.#options = options;
    const { count, height, label, classes = "", doubled } = options;
    this.#tops = new Float64Array(count + 1);
    for (let row = 0; row < count; row++) this.#tops[row + 1] = this.#tops[row] + height * (doubled?.has(row) ? 2 : 1);
    this.rows = html("div", { class: "rows", style: `height: ${this.#tops[count]}px`, role: "presentation" });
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
    const { count } = this.#options;
    if (!count) return;
    this.#drawn.get(this.selected)?.setAttribute("aria-selected", false);
    this.selected = Math.max(0, Math.min(index, count - 1));
    const [top, bottom] = this.#tops.subarray(this.selected, this.selected + 2);
    const { scrollTop, clientHeight } = this.element;
    const nearest = Math.min(top, Math.max(scrollTop, bottom - clientHeight));
    this.element.scrollTop = withSurroundings && nearest !== scrollTop ? top - clientHeight / 3 : nearest;
    this.#draw();
    this.#drawn.get(this.selected)?.setAttribute("aria-selected", true);
    this.element.setAttribute("aria-activedescendant", `${this.#id}-${this.selected}`);
    this.#options.select?.(this.selected);
  }

  /** The last row that starts by this height. */
  #rowAt(y) {
    let [low, high] = [0, this.#options.count];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      [low, high] = this.#tops[middle] <= y ? [middle, high] : [low, middle - 1];
    }
    return low;
  }

  #draw() {
    const { count } = this.#options;
    const { scrollTop, clientHeight } = this.element;
    const first = Math.max(0, this.#rowAt(scrollTop) - SPARE_ROWS);
    const end = Math.min(count, this.#rowAt(scrollTop + clientHeight) + SPARE_ROWS);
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
    const { count, draw } = this.#options;
    return html(
      "div",
      {
        class: "row",
        id: `${this.#id}-${index}`,
        style: `top: ${this.#tops[index]}px; height: ${this.#tops[index + 1] - this.#tops[index]}px`,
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

/** The arrows move among the cards of a page, and Enter follows a card's main link. */
function workCardsByKeys(page) {
  const cards = [...page.querySelectorAll(".card")];
  for (const card of cards) card.tabIndex = -1;
  page.addEventListener("keydown", (event) => {
    if (hasModifier(event) || !cards.length) return;
    const current = event.target.closest(".card");
    const step = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1 }[event.key];
    if (step) {
      const next = cards[cards.indexOf(current) + step];
      if (!next) return;
      next.focus({ preventScroll: true });
      next.scrollIntoView({ block: "nearest" });
    } else if (event.key === "Enter" && event.target === current) {
      (current.querySelector("a.main") ?? current.querySelector("a"))?.click();
    } else return;
    event.preventDefault();
  });
}

const hasModifier = (event) => event.ctrlKey || event.metaKey || event.altKey;
