// Simulated models. They are seeded, so that a whole room sees the same numbers.

const SIMULATED_QUESTIONS = 4000;
const TOO_SURE_BY = 2.5; // the temperature that calibrates the overconfident model

/** Return a source of numbers in [0, 1). The generator is Mulberry32. */
function seededRandom(seed) {
  let state = seed;
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

/** Simulate a calibrated model, which is right as often as it says. */
function honestAnswers(count, seed = 0) {
  const random = seededRandom(seed);
  return range(count).map(() => {
    const confidence = 0.05 + 0.95 * random();
    return { confidence, correct: random() < confidence };
  });
}

/** Simulate a model that exaggerates its scores for four options, with this temperature applied. */
function overconfidentAnswers(temperature) {
  const random = seededRandom(0);
  return range(SIMULATED_QUESTIONS).map(() => {
    const honestScores = range(4).map(() => 6 * random() ** 2);
    const scores = honestScores.map((value) => TOO_SURE_BY * value);
    return {
      confidence: Math.max(...softmax(scores, temperature)),
      correct: random() < Math.max(...softmax(honestScores)),
    };
  });
}

/** Simulate a calibrated model that states only its overall accuracy for this share of its answers. */
function blurredAnswers(share) {
  const answers = honestAnswers(SIMULATED_QUESTIONS);
  const { accuracy } = averages(answers);
  const random = seededRandom(1);
  return answers.map((answer) => (random() < share ? { ...answer, confidence: accuracy } : answer));
}
