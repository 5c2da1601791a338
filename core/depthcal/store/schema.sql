-- Format 4 of the store. Users may rely on the view `predictions` alone.

CREATE TABLE IF NOT EXISTS depthcal (key VARCHAR PRIMARY KEY, value VARCHAR NOT NULL);

-- What a model's name resolved to, so that a cached run needs neither network nor torch.
CREATE TABLE IF NOT EXISTS remembered (key VARCHAR PRIMARY KEY, value VARCHAR NOT NULL);

CREATE TABLE IF NOT EXISTS runs (
    run VARCHAR PRIMARY KEY,
    kind VARCHAR NOT NULL CHECK (kind IN ('multiple choice', 'short answer', 'stated confidence')),
    model VARCHAR NOT NULL,
    benchmark VARCHAR NOT NULL,
    layer_numbers INTEGER[] NOT NULL,
    spec VARCHAR,              -- JSON: the settings that decide the numbers; NULL for an import
    facts VARCHAR NOT NULL,    -- JSON: library versions and facts of the model
    name VARCHAR NOT NULL,     -- the user's own, or ''
    lens VARCHAR NOT NULL CHECK (lens IN ('normed', 'raw')),
    "match" VARCHAR CHECK ("match" IN ('lenient', 'exact', 'prem', 'unicode')),
    place VARCHAR,             -- identifies the file and sheet whose edits update this run
    stamp VARCHAR NOT NULL,    -- changes whenever the run does
    used TIMESTAMP NOT NULL
);

-- Every version of every question that a run has asked. An edit takes the old version off the
-- run's list, and its measurements stay cached. Of one language and id, one version is listed at most.
CREATE TABLE IF NOT EXISTS items (
    run VARCHAR NOT NULL,
    language VARCHAR NOT NULL,
    item VARCHAR NOT NULL,
    digest VARCHAR NOT NULL,   -- of the question and its shots; '' for an import
    listed BOOLEAN NOT NULL,
    subject VARCHAR NOT NULL,
    gold INTEGER,              -- the right option, from 0
    -- Text. NULL in a run that was exported without it.
    question VARCHAR,
    context VARCHAR,
    options VARCHAR[],         -- for a stated confidence, the predicted label at each layer
    accepted VARCHAR[],        -- every right short answer, or the gold label of a stated confidence
    prompt VARCHAR,
    tokens INTEGER,
    unknown_tokens INTEGER,
    skipped VARCHAR,           -- why there is no measurement
    -- Where the hidden states and the attention are, if they were kept.
    side_file VARCHAR,
    side_row INTEGER,
    -- What the model thought before it answered. The first two are text, as above.
    thought VARCHAR,
    thought_tokens INTEGER[],  -- from which a larger budget goes on
    thought_length INTEGER,    -- in tokens; NULL where a server does not say
    thought_cut BOOLEAN,       -- whether the budget ended it; NULL in a run without thinking
    PRIMARY KEY (run, language, item, digest)
);

-- The measurements, in a table for each kind of run. Each list runs over the layers.
CREATE TABLE IF NOT EXISTS choices (
    run VARCHAR NOT NULL,
    language VARCHAR NOT NULL,
    item VARCHAR NOT NULL,
    digest VARCHAR NOT NULL,
    tail VARCHAR NOT NULL,         -- 'normed' or 'raw'
    rotation INTEGER NOT NULL,     -- by how many places the options were moved; 0 is their own order
    logprobs FLOAT[][] NOT NULL,   -- each option's label, under the full vocabulary
    entropy FLOAT[],
    top_tokens VARCHAR[][],
    top_probs FLOAT[][],
    top_label SMALLINT[]           -- the option that the top token spells, from 0, or -1
);

CREATE TABLE IF NOT EXISTS short_answers (
    run VARCHAR NOT NULL,
    language VARCHAR NOT NULL,
    item VARCHAR NOT NULL,
    digest VARCHAR NOT NULL,
    answer VARCHAR NOT NULL,
    answer_tokens VARCHAR[] NOT NULL,
    token_logprobs FLOAT[][] NOT NULL,
    entropy FLOAT[],
    p_true FLOAT[] NOT NULL,
    verbal_reply VARCHAR NOT NULL,
    samples VARCHAR[],
    -- How the answer fares under each rule, since a bundle without text cannot be graded again.
    lenient BOOLEAN,               -- NULL for an answer of an earlier format whose text is withheld
    exact BOOLEAN NOT NULL,
    prem BOOLEAN NOT NULL,
    unicode BOOLEAN NOT NULL,
    f1 DOUBLE NOT NULL,
    verbalized DOUBLE,
    consistency DOUBLE,
    gold_unlisted BOOLEAN          -- the question lists options, and the gold answer is not among them
);

CREATE TABLE IF NOT EXISTS confidences (
    run VARCHAR NOT NULL,
    language VARCHAR NOT NULL,
    item VARCHAR NOT NULL,
    digest VARCHAR NOT NULL,
    confidence DOUBLE[] NOT NULL,
    correct BOOLEAN[] NOT NULL
);

-- A user's own verdict on one answer to one question. It overrides every rule.
CREATE TABLE IF NOT EXISTS grades (
    run VARCHAR NOT NULL,
    language VARCHAR NOT NULL,
    item VARCHAR NOT NULL,
    digest VARCHAR NOT NULL,
    answer VARCHAR NOT NULL,
    correct BOOLEAN NOT NULL,
    given TIMESTAMP NOT NULL,
    PRIMARY KEY (run, language, item, digest, answer)
);

-- The solved examples of a k-shot run, as JSON. A calibrator needs them to ask in the same way.
CREATE TABLE IF NOT EXISTS examples (
    run VARCHAR NOT NULL,
    language VARCHAR NOT NULL,
    subject VARCHAR NOT NULL,
    shots VARCHAR NOT NULL,
    PRIMARY KEY (run, language, subject)
);

-- Results that are slow to compute or need the side files, as safetensors.
CREATE TABLE IF NOT EXISTS results (
    run VARCHAR NOT NULL,
    key VARCHAR NOT NULL,
    payload BLOB NOT NULL,
    PRIMARY KEY (run, key)
);
