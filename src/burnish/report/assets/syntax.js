// Syntax colours for one line of C or of LLVM IR. Lines are coloured as they come into view.

const anyWord = (words) => `\\b(?:${words.trim().split(/\s+/).join("|")})\\b`;
const grammar = (rules) =>
  new RegExp(
    Object.entries(rules)
      .map(([name, rule]) => `(?<${name}>${rule})`)
      .join("|"),
    "g",
  );

const QUOTED = String.raw`"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'`;

const C_GRAMMAR = grammar({
  comment: String.raw`//.*|/\*.*?(?:\*/|$)`,
  string: QUOTED,
  keyword:
    String.raw`^\s*#\s*\w+|` +
    anyWord(`break case const continue default do else enum extern for goto if inline
    register restrict return sizeof static struct switch typedef union volatile while`),
  type: anyWord(String.raw`bool char double float int long short signed unsigned void \w+_t [ui]\d+`),
  literal: String.raw`\b\d[\w.]*|` + anyWord("NULL true false"),
  name: String.raw`\b\w+(?=\()`,
});

const IR_GRAMMAR = grammar({
  string: `"[^"]*"`,
  name: String.raw`[%@][-\w$.]+|^[-\w$.]+:`,
  keyword: String.raw`(?<== |^ {2})[a-z]+\b|^define`,
  type: anyWord(String.raw`i\d+ ptr void float double label`),
  literal: String.raw`\b\d[\w.+]*|` + anyWord("null true false poison undef"),
});

/** Far longer than anyone writes by hand. The rest of such a line stays plain. */
const LONGEST_COLOURED = 1000;

function colour(text, rules) {
  const parts = [];
  let end = 0;
  for (const match of text.slice(0, LONGEST_COLOURED).matchAll(rules)) {
    const kind = Object.keys(match.groups).find((name) => match.groups[name] !== undefined);
    parts.push(text.slice(end, match.index), span(kind, match[0]));
    end = match.index + match[0].length;
  }
  return [...parts, text.slice(end)];
}

function colourC(text, startsInComment) {
  if (!startsInComment) return colour(text, C_GRAMMAR);
  const end = text.includes("*/") ? text.indexOf("*/") + 2 : text.length;
  return [span("comment", text.slice(0, end)), ...colour(text.slice(end), C_GRAMMAR)];
}

/** For each line of a file, whether it starts inside a comment. */
function commentedLines(file) {
  const inside = new Uint8Array(file.lines.length);
  let line = 0;
  let nextStart = (file.lines[0]?.length ?? 0) + 1;
  const advance = (offset, flag) => {
    while (nextStart <= offset && line + 1 < inside.length) {
      inside[++line] = flag;
      nextStart += file.lines[line].length + 1;
    }
  };
  for (const match of file.text.matchAll(new RegExp(String.raw`/\*[^]*?(?:\*/|$)|//.*|${QUOTED}`, "g"))) {
    advance(match.index, 0);
    advance(match.index + match[0].length - 1, 1);
  }
  return inside;
}
