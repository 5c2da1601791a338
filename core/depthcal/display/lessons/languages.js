// Lesson 6: one model's accuracy and confidence in each language.

/** A row for each language: a bar for its accuracy, and if asked a point for its confidence. */
function languageRows(languages, { withConfidence }) {
  const [left, right, top] = [125, 365, 34];
  const rowHeight = Math.min(44, Math.max(24, (HEIGHT - top) / languages.length));
  const x = (rate) => left + rate * (right - left);
  const bottom = top + rowHeight * languages.length;
  const row = ({ code, name, accuracy, confidence }, index) => {
    const y = top + rowHeight * (index + 0.5);
    const gap = Math.round(100 * (confidence - accuracy));
    const signedGap = gap > 0 ? `+${gap}` : String(gap).replace("-", "−");
    return [
      label(`name ${code}`, "end", left - 8, y, name),
      box(`right ${code}`, "green", [left, y - 8], [x(accuracy), y + 8]),
      withConfidence && box(`gap ${code}`, "orange", [x(accuracy), y - 1.5], [x(confidence), y + 1.5]),
      withConfidence && dot(`sure ${code}`, "point orange", x(confidence), y, 7),
      label(`value ${code}`, "title end", WIDTH, y, withConfidence ? signedGap : percent(accuracy)),
    ];
  };
  const grid = [0, 0.5, 1].map((rate) => [
    line(`grid ${rate}`, "grid", [
      [x(rate), top],
      [x(rate), bottom],
    ]),
    label(`tick ${rate}`, "tick middle", x(rate) - 8 * rate, top - 12, percent(rate)),
  ]);
  const inWords = ({ name, accuracy, confidence }) =>
    `${name}: ${percent(confidence)} sure, ${percent(accuracy)} right.`;
  return {
    marks: [
      grid,
      label("column", "tick end", WIDTH, top - 12, withConfidence ? "Gap" : "Right"),
      languages.map(row),
    ],
    description: languages.map(inWords).join(" "),
    height: Math.max(HEIGHT, Math.round(bottom)),
  };
}

function languagesLesson({ languages: { title, verdict, languages } }, progress) {
  const [reference, ...others] = languages;
  const ranked = [...languages].sort((a, b) => b.accuracy - a.accuracy);
  const other = menu(progress, {
    name: "other language",
    label: `Compare ${reference.name} with`,
    entries: others,
    start: ranked.filter((language) => language !== reference).at(-1),
  });
  const RIGHT = { name: "how often right", tone: "green" };

  const knowledge = () => ({
    say: [
      "Models read far more English than anything else in training, and cut other scripts into small pieces. ",
      "So they tend to know less in other languages. Here is ",
      isolated(title),
      ".",
    ],
    picture: languageRows(ranked, { withConfidence: false }),
    legend: [RIGHT],
  });

  const confidence = () => ({
    say: [
      "Knowing less does little harm if the model is less sure by the same amount. Is it? Confidence minus ",
      "accuracy is the ",
      term("gap"),
      ": above 0 the model is too sure, and below 0 too shy.",
    ],
    picture: languageRows(ranked, { withConfidence: true }),
    legend: [RIGHT, { name: "how sure", tone: "orange" }],
    remark: verdict,
  });

  function twoLanguages() {
    const series = [
      { name: reference.name, tone: "blue", scores: reference },
      { name: other.value.name, tone: "orange", scores: other.value },
    ];
    return {
      say: "An average can hide a lot, so look at the bins. In which language would you trust a “90% sure” least?",
      picture: diagram(series, diagonal(), sides(), series.map(binIntervals)),
      legend: series,
      figures: comparison(series, ["accuracy", "ece", "floor", "auroc", "brier"]),
    };
  }

  return {
    name: "Languages",
    title: "Does “90% sure” mean the same in every language?",
    steps: [{ show: knowledge }, { show: confidence }, { show: twoLanguages, controls: [other] }],
    check: {
      question:
        "You found the best temperature on English questions. Is the model now calibrated in Swahili?",
      choices: ["Yes, it is the same model", "No, it cannot be", "You cannot tell yet"],
      right: 2,
      why:
        "You need Swahili questions to tell, because a model can be too sure in one language and too shy in " +
        "another. The transfer matrix on depthcal's Methods page measures this.",
    },
  };
}
