// Pieces of HTML. Every string becomes a text node, so nothing in a question is ever read as markup.

const percent = (rate, digits = 0) => (rate === null ? "–" : `${(100 * rate).toFixed(digits)}%`);
const count = (number) => number.toLocaleString("en");

/** Return an element. A function among the attributes is an event's handler, and false leaves a thing out. */
function html(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[name] = value;
    else if (value !== false) element.setAttribute(name, value);
  }
  return fill(element, children);
}

/** Give an element these children: nodes, strings, or lists of them. */
function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** A word that is being introduced. */
const term = (word) => html("dfn", {}, word);

/** A name or an option within an English sentence, which keeps its own direction of writing. */
const isolated = (text, lang = false) => html("bdi", { lang }, text);

/** The key to a picture, from entries {name, tone}. */
const legend = (entries) =>
  entries.map(({ name, tone }) => html("span", { class: `key ${tone}` }, isolated(name)));

const METRIC_TITLES = {
  confidence: "Sure",
  accuracy: "Right",
  ece: "ECE",
  floor: "Noise floor",
  auroc: "AUROC",
  brier: "Brier score",
};

/** Some metrics of one model, in large type. */
function figures(scores, metrics) {
  const figure = (metric) =>
    html("div", {}, html("dt", {}, METRIC_TITLES[metric]), html("dd", {}, percent(scores[metric], 1)));
  return html("dl", { class: "figures" }, metrics.map(figure));
}

/** Some metrics of several series {name, tone, scores}, side by side. */
function comparison(series, metrics) {
  const row = (metric) => [
    html("th", { scope: "row" }, METRIC_TITLES[metric]),
    series.map(({ scores }) => html("td", {}, percent(scores[metric], 1))),
  ];
  const head = [html("td"), legend(series).map((key) => html("th", { scope: "col" }, key))];
  return html(
    "table",
    {},
    [head, ...metrics.map(row)].map((cells) => html("tr", {}, cells)),
  );
}

/** The attributes of the part of a card that gets the keyboard's focus when the card is drawn again. */
const takesFocus = (isNext) => (isNext ? { tabindex: -1, "data-focus": "" } : {});
