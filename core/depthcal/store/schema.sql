-- Format 1 of the store. Users may rely on the view alone.

CREATE TABLE depthcal (key VARCHAR PRIMARY KEY, value VARCHAR NOT NULL);

-- What a model's name resolved to, so that a cached run needs neither network nor torch.
CREATE TABLE remembered (key VARCHAR PRIMARY KEY, value VARCHAR NOT NULL);

CREATE TABLE runs (
    run VARCHAR PRIMARY KEY,
    model VARCHAR NOT NULL,
    benchmark VARCHAR NOT NULL,
    layers INTEGER NOT NULL,
    spec VARCHAR NOT NULL,     -- JSON: the settings that decide the numbers
    details VARCHAR NOT NULL,  -- JSON: library versions and facts of the model
    stamp VARCHAR NOT NULL,    -- changes whenever the run's items do
    used TIMESTAMP NOT NULL
);

CREATE TABLE items (
    run VARCHAR NOT NULL,
    language VARCHAR NOT NULL,
    item VARCHAR NOT NULL,
    digest VARCHAR NOT NULL,   -- of the question and its shots; detects an edit
    subject VARCHAR NOT NULL,
    gold VARCHAR,
    -- Text. NULL in a run that was exported without it.
    question VARCHAR,
    context VARCHAR,
    options VARCHAR[],
    accepted VARCHAR[],        -- every right short answer
    prompt VARCHAR,
    -- Measurements. Each list runs over the layers.
    tokens INTEGER,
    unknown_tokens INTEGER,
    logprobs FLOAT[][],        -- each option's label, under the full vocabulary
    entropy FLOAT[],
    top_tokens VARCHAR[][],
    top_probs FLOAT[][],
    top_label TINYINT[],       -- the option that the top token spells, from 0, or -1
    -- Short answers, and imports without options.
    confidence DOUBLE[],
    correct BOOLEAN[],
    layer_numbers INTEGER[],   -- of an import whose layers are not 1, 2, ...
    answer VARCHAR,
    answer_tokens VARCHAR[],
    token_logprobs FLOAT[][],
    p_true FLOAT[],
    verbal_reply VARCHAR,
    verbalized DOUBLE,
    samples VARCHAR[],
    consistency DOUBLE,
    exact BOOLEAN,
    f1 DOUBLE,
    prem BOOLEAN,
    unicode BOOLEAN,
    graded BOOLEAN,            -- a user's own verdict, which overrides every rule
    gold_unlisted BOOLEAN,     -- the question lists options, and the gold answer is not among them
    -- Where the hidden states are, if they were kept.
    state_file VARCHAR,
    state_row INTEGER,
    PRIMARY KEY (run, language, item)
);

CREATE TABLE skipped (
    run VARCHAR NOT NULL,
    language VARCHAR NOT NULL,
    item VARCHAR NOT NULL,
    digest VARCHAR NOT NULL,
    reason VARCHAR NOT NULL,
    PRIMARY KEY (run, language, item)
);

-- Results that are slow to compute or need hidden states, as safetensors; and under keys that
-- start with 'text/', the solved examples of a k-shot run, as JSON.
CREATE TABLE results (
    run VARCHAR NOT NULL,
    key VARCHAR NOT NULL,
    payload BLOB NOT NULL,
    PRIMARY KEY (run, key)
);

CREATE VIEW predictions AS
WITH layers AS (
    SELECT run, language, item, prompt, gold, layer_numbers,
        generate_subscripts(logprobs, 1) AS position,
        unnest(logprobs)::DOUBLE[] AS scores,
        unnest(entropy) AS entropy
    FROM items WHERE logprobs IS NOT NULL
), peaks AS (
    SELECT *, list_max(scores) AS peak FROM layers
), weights AS (
    SELECT *, chr(64 + list_position(scores, peak)) AS answer,
        list_transform(scores, lambda score: exp(score - peak)) AS weights
    FROM peaks
), totals AS (
    SELECT *, list_sum(weights) AS total FROM weights
), lone AS (
    SELECT run, language, item, prompt, answer, gold, graded, layer_numbers,
        generate_subscripts(confidence, 1) AS position,
        unnest(correct) AS is_correct,
        unnest(confidence) AS stated,
        unnest(entropy) AS bits
    FROM items WHERE logprobs IS NULL
)
SELECT run, language, item, coalesce(layer_numbers[position], position) AS layer, prompt, answer,
    gold, answer = gold AS correct, 1 / total AS confidence,
    list_transform(weights, lambda weight: weight / total) AS option_probs, entropy
FROM totals
UNION ALL
SELECT run, language, item, coalesce(layer_numbers[position], position), prompt, answer,
    gold, coalesce(graded, is_correct), stated, NULL, bits
FROM lone;
