// Lesson 1: the reader answers questions and says how sure they are.

const ROUNDS = 10;
const LEVELS = [0.25, 0.4, 0.6, 0.8, 0.95];

/** A game's state. Each new game takes the next ten questions, and a change of language keeps its moves. */
class Game {
  constructor({ golds, languages }, progress) {
    this.golds = golds;
    this.progress = progress;
    this.language = menu(progress, { name: "language", label: "Play in", entries: languages });
  }

  /** The position of this game's first question. */
  get first() {
    return this.progress.get("first question", 0);
  }

  /** The moves so far, each as {option, confidence}. */
  get moves() {
    return this.progress.get("moves", []);
  }

  /** The round on show, from 0. It stays on show after its move, with the right answer. */
  get round() {
    return Math.min(this.progress.get("round", 0), this.moves.length); // another tab may have restarted
  }

  get answers() {
    const { first, golds } = this;
    return this.moves.map((move, round) => ({ ...move, correct: move.option === golds[first + round] }));
  }

  restart() {
    const first = (this.first + ROUNDS) % this.golds.length;
    this.progress.set({ "first question": first, moves: null, round: null, "step 0": null });
  }
}

/** The question of this round: first its options, then how sure, and then whether that was right. */
function roundCard(game) {
  const { progress, round } = game;
  const { code, direction, questions } = game.language.value;
  const [text, ...options] = questions[game.first + round];
  const gold = game.golds[game.first + round];
  const answer = game.answers[round];
  const picked = answer ? answer.option : progress.get("picked", null);

  const optionButton = (option, index) => {
    const look = answer && (index === gold ? "right" : index === picked && "wrong");
    const onclick = () => progress.set({ picked: index });
    const state = {
      class: look || false,
      disabled: Boolean(answer),
      "aria-pressed": String(index === picked),
    };
    return html("button", { ...state, onclick }, isolated(option));
  };
  const levelButton = (confidence) => {
    const onclick = () =>
      progress.set({ moves: [...game.moves, { option: picked, confidence }], picked: null });
    return html("button", { disabled: picked === null, onclick }, percent(confidence));
  };
  const howSure = () =>
    html(
      "div",
      { class: "turn", role: "group", "aria-label": "How sure are you?", ...takesFocus(picked !== null) },
      html("p", {}, picked === null ? "Pick an answer, and then say how sure you are." : "How sure are you?"),
      html("div", { class: "levels" }, LEVELS.map(levelButton)),
    );
  const nextRound = { class: "primary", onclick: () => progress.set({ round: round + 1 }) };
  const outcome = () =>
    html(
      "div",
      { class: "turn", ...takesFocus(round < ROUNDS - 1) },
      html("p", {}, answer.correct ? "Right." : ["No, it was ", isolated(options[gold], code), "."]),
      round < ROUNDS - 1 && html("button", nextRound, "Next question"),
    );
  return [
    html("p", { class: "small" }, `Question ${round + 1} of ${ROUNDS}`),
    html(
      "div",
      { lang: code, dir: direction, ...takesFocus(picked === null) },
      html("p", { class: "question" }, text),
      html("div", { class: "options" }, options.map(optionButton)),
    ),
    answer ? outcome() : howSure(),
  ];
}

/** A disc for each answer, piled up in pairs above the confidence that it was given. */
function answerPiles(answers) {
  return answers.map(({ confidence, correct }, round) => {
    const before = answers.slice(0, round).filter((earlier) => earlier.confidence === confidence).length;
    const place = [
      plotX(confidence) + (before % 2 ? 12 : -12),
      PLOT.bottom - 14 - 24 * Math.floor(before / 2),
    ];
    return [
      dot(`answer ${round}`, correct ? "green" : "red", ...place, 11.5),
      label(`tick ${round}`, "on-dot middle", ...place, correct ? "✓" : "✗"),
    ];
  });
}

function gameLesson({ game: questions, rival }, progress) {
  const game = new Game(questions, progress);
  const you = () => ({ name: "You", tone: "blue", scores: score(game.answers) });

  function playing() {
    const { answers } = game;
    const ticks = LEVELS.map((level) => [level, percent(level)]);
    const hint =
      !answers.length && label("hint", "aside middle", plotX(0.5), plotY(0.2), "Your answers land here.");
    return {
      say: "Answer ten questions, and say how sure you are of each. With four options, a pure guess is 25%.",
      card: roundCard(game),
      picture: {
        marks: [bottomAxis("How sure you were", ticks), hint, answerPiles(answers)],
        description: `${sum(answers, (answer) => answer.correct)} right of ${answers.length} so far.`,
      },
      legend: ANSWER_KEYS,
    };
  }

  function piles() {
    const { scores } = you();
    const merged = game.answers.map(({ confidence, correct }, round) => {
      const bin = scores.bins.find((each) => each.bin === binOf(confidence, 10));
      return dot(`answer ${round}`, `merged ${correct ? "green" : "red"}`, ...binCentre(bin), 3);
    });
    return {
      say:
        `You said ${percent(scores.confidence)} on average, and were right ${percent(scores.accuracy)} of the ` +
        "time. Each pile is now one point: the higher it is, the more of its answers were right.",
      picture: diagram([you()], merged),
    };
  }

  const theLine = () => ({
    say: [
      "Of all the times you say “80% sure”, are you right 80% of the time? Then your points lie on the dotted ",
      "line, and you are ",
      term("calibrated"),
      ". Below the line you were too sure, and above it too shy.",
    ],
    picture: diagram([you()], diagonal(), sides()),
  });

  const luck = () => ({
    say:
      "But ten answers are few. Each bar shows where that point could really lie. If it reaches the line, " +
      "you may just have been lucky or unlucky.",
    picture: diagram([you()], diagonal(), sides(), binIntervals(you())),
  });

  function theModel() {
    const played = rival.languages.find(({ code }) => code === game.language.value.code);
    const scores = played ?? rival.languages[0];
    const series = [you(), { name: rival.model, tone: "orange", scores }];
    return {
      say: [
        "A language model also says how sure it is: it gives each option a probability. Here is ",
        isolated(rival.model),
        `, on ${count(scores.n)} questions like yours in ${scores.name}. `,
        "A larger point holds more answers. Who is nearer the line?",
      ],
      picture: diagram(series, diagonal(), sides()),
      legend: series,
      figures: comparison(series, ["confidence", "accuracy"]),
      remark: !played && "It was not measured in the language that you played in.",
    };
  }

  return {
    name: "The game",
    title: "Are you right as often as you are sure?",
    steps: [
      { show: playing, controls: [game.language], isUnfinished: () => game.moves.length < ROUNDS },
      { show: piles },
      { show: theLine },
      { show: luck },
      { show: theModel, controls: [button("Play again", () => game.restart())] },
    ],
    check: {
      question: "A model says “90% sure” on 100 questions and gets 70 right. Is it calibrated?",
      choices: ["Yes, 70 of 100 is good", "No, it is too sure", "No, it is too shy"],
      right: 1,
      why: "It is overconfident by 20 points. A calibrated model would get about 90 right, or would have said 70%.",
    },
  };
}
