// Lesson 5: one real question through a model's layers, and then all of them.

const WRONG_TONES = ["blue", "orange", "violet", "pink"];

/** The question, with each option's probability at the layer of this index. */
function questionCard(example, options, index) {
  const row = ({ name, text, tone, probabilities, isGold }) =>
    html(
      "li",
      { class: tone, style: `--share: ${percent(probabilities[index], 1)}` },
      html("b", { class: `key ${tone}` }, isolated(name)),
      html("span", {}, isolated(text), isGold && " ✓"),
      html("b", {}, percent(probabilities[index])),
    );
  const passage = html(
    "details",
    {},
    html("summary", { lang: "en" }, "The passage"),
    html("p", { dir: "auto" }, example.context),
  );
  return html(
    "div",
    { lang: example.language },
    example.context && passage,
    example.text
      ? html("p", { class: "question", dir: "auto" }, example.text)
      : html(
          "p",
          { class: "small", lang: "en" },
          "The question's text is left out. ✓ marks the right option.",
        ),
    html("ul", { class: "shares" }, options.map(row)),
  );
}

function layersLesson({ layers }, progress) {
  const { numbers, example, mistake } = layers;
  const last = numbers.length - 1;
  const layer = slider(progress, { name: "layer", label: "Layer", options: numbers });
  const play = playButton(layer);
  const chosen = () => numbers.indexOf(layer.value);

  const tones = [...WRONG_TONES];
  const options = example.options.map((option) => ({
    ...option,
    tone: option.isGold ? "green" : tones.shift(),
  }));
  const fromTheBottom = [...options].sort((a, b) => b.isGold - a.isGold);

  const centre = (index) => (index + 0.5) / numbers.length;
  const halfColumn = (0.44 * (PLOT.right - PLOT.left)) / numbers.length;
  const column = (key, look, index, from, to) =>
    box(
      key,
      look,
      [plotX(centre(index)) - halfColumn, plotY(from)],
      [plotX(centre(index)) + halfColumn, plotY(to)],
    );
  const ticks = QUARTERS.map((share) => Math.round(share * last)).map((index) => [
    centre(index),
    numbers[index],
  ]);
  const axes = (title, index) => [
    rateAxis(title),
    bottomAxis("Layer", ticks),
    label("pointer", "title middle", plotX(centre(index)), PLOT.top - 9, "▼"),
  ];

  /** The layers from `first` to `index`, each as a column that the options share. */
  function oneQuestion(index, first = 0) {
    const stack = (at) => {
      let top = 0;
      return fromTheBottom.map(({ tone, probabilities }) =>
        column(`${tone} ${at}`, tone, at, top, (top += probabilities[at])),
      );
    };
    return {
      card: questionCard(example, options, index),
      picture: {
        marks: [
          axes("Probability of each option", index),
          range(index + 1)
            .slice(first)
            .map(stack),
        ],
        description: `Each option's probability, up to layer ${numbers[index]}.`,
      },
    };
  }

  /** Every layer's accuracy, beneath any other marks. */
  function allQuestions(...marks) {
    const y = plotY(layers.chance);
    return {
      marks: [
        axes("Over all questions", chosen()),
        layers.accuracy.map((accuracy, at) => column(`green ${at}`, "green", at, 0, accuracy)),
        line("chance", "diagonal", [
          [PLOT.left, y],
          [PLOT.right, y],
        ]),
        marks,
      ],
      description: `Accuracy goes from ${percent(layers.accuracy[0])} at the first layer to ${percent(layers.accuracy[last])}.`,
    };
  }
  const ofTheLayer = () => ({ accuracy: layers.accuracy[chosen()], confidence: layers.confidence[chosen()] });
  const RIGHT = { name: "how often right", tone: "green" };

  const theEnd = () => ({
    say: [
      "A model builds its answer in stages, called ",
      term("layers"),
      `. Usually we see only the last, here layer ${numbers[last]}. This is a real question from `,
      isolated(layers.title),
      ".",
    ],
    ...oneQuestion(last, last),
  });

  function theWay() {
    const token = example.tokens[chosen()];
    return {
      say: "But we can stop at any layer, and ask what the model would answer now. Where does its answer appear?",
      ...oneQuestion(chosen()),
      remark: [
        token && ["Free to write anything, it would write “", isolated(token), "”. "],
        layer.value >= example.settled && `From layer ${example.settled} on, the answer no longer changes.`,
      ],
    };
  }

  const sureAndWrong = () => ({
    say: [
      `A layer can be wrong without knowing it. Layer ${mistake.layer} gives ${percent(mistake.probability)} to `,
      isolated(mistake.option),
      `. It picks that option on ${percent(mistake.picked)} of all the questions, and that is the right one on `,
      `${percent(mistake.deserved)}.`,
    ],
    ...oneQuestion(numbers.indexOf(mistake.layer)),
    remark: mistake.picked > 2 * mistake.deserved && "That is a habit, and not knowledge.",
  });

  const accuracy = () => ({
    say:
      "One question proves little, so here is how often each layer is right over all of them. Guessing gives " +
      `${percent(layers.chance)}, the dotted line. Which is the first layer that clearly beats it?`,
    picture: allQuestions(),
    legend: [RIGHT],
    figures: figures(ofTheLayer(), ["accuracy"]),
  });

  const confidence = () => ({
    say:
      "Now add how sure each layer is. Where the line runs above the columns, a layer is too sure. So each " +
      "layer has a calibration of its own, and the last one's need not be the best.",
    picture: allQuestions(
      line(
        "sure",
        "curve orange",
        layers.confidence.map((rate, at) => [plotX(centre(at)), plotY(rate)]),
      ),
    ),
    legend: [RIGHT, { name: "how sure", tone: "orange" }],
    figures: figures(ofTheLayer(), ["confidence", "accuracy"]),
  });

  return {
    name: "Layers",
    title: "When does a model know its answer?",
    steps: [
      { show: theEnd },
      { show: theWay, controls: [layer, play] },
      ...(mistake ? [{ show: sureAndWrong }] : []),
      { show: accuracy, controls: [layer] },
      { show: confidence, controls: [layer] },
    ],
    check: {
      question: "An early layer is 95% sure of the right option. Does it know the answer?",
      choices: ["Yes, it is sure and right", "Not necessarily"],
      right: 1,
      why:
        "Early layers often favour one letter whatever the question, and so are right one time in four. " +
        "Check the layer's accuracy over many questions.",
    },
  };
}
