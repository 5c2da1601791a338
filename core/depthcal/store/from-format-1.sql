-- Fills today's tables from those of format 1, which stand beside them with "_1" after their
-- names. A store and a bundle both pass through here.

INSERT INTO runs
SELECT run,
    CASE
        WHEN (spec ->> 'max_new_tokens') IS NOT NULL THEN 'short answer'
        WHEN run IN (SELECT run FROM items_1 WHERE logprobs IS NULL) THEN 'stated confidence'
        ELSE 'multiple choice'
    END,
    model, benchmark,
    coalesce((details -> 'layer_numbers')::INTEGER[], range(1, layers + 1)::INTEGER[]),
    CASE WHEN (spec ->> 'imported') IS NULL THEN spec END,
    details,
    coalesce(details ->> 'name', ''),
    coalesce(spec ->> 'lens', 'normed'),
    details ->> 'rule',
    NULL, stamp, used
FROM runs_1;

INSERT INTO items BY NAME
SELECT run, language, item, digest, true AS listed, subject,
    CASE WHEN logprobs IS NOT NULL THEN ascii(gold) - 65 END AS gold,
    question, context, options, accepted, prompt, tokens, unknown_tokens,
    state_file AS side_file, state_row AS side_row
FROM items_1;

INSERT INTO items BY NAME
SELECT run, language, item, digest, true AS listed, '' AS subject, reason AS skipped
FROM skipped_1 ANTI JOIN items_1 USING (run, language, item);

INSERT INTO choices BY NAME
SELECT run, language, item, digest, lens AS tail, 0 AS rotation,
    logprobs, entropy, top_tokens, top_probs, top_label
FROM items_1 JOIN runs USING (run) WHERE kind = 'multiple choice';

INSERT INTO short_answers BY NAME
SELECT run, language, item, digest, answer, answer_tokens, token_logprobs, entropy, p_true, verbal_reply,
    samples, exact, prem, unicode, f1, verbalized, consistency, gold_unlisted
FROM items_1 JOIN runs USING (run) WHERE kind = 'short answer';

INSERT INTO confidences BY NAME
SELECT run, language, item, digest, confidence, correct
FROM items_1 JOIN runs USING (run) WHERE kind = 'stated confidence';

INSERT INTO grades
SELECT run, language, item, digest, answer, graded, TIMESTAMP '1970-01-01' FROM items_1 WHERE graded IS NOT NULL;

-- Format 1 kept the solved examples among the results, under 'text/shots/<language>/<subject>'.
INSERT INTO examples
SELECT run, split_part(key, '/', 3), regexp_replace(key, '^text/shots/[^/]*/', ''), decode(payload)
FROM results_1 WHERE starts_with(key, 'text/shots/');

INSERT INTO remembered
SELECT 'source ' || key[6:], 'yes' FROM remembered WHERE starts_with(key, 'file ');

INSERT INTO results SELECT run, key, payload FROM results_1 WHERE NOT starts_with(key, 'text/');

-- A language called "all" would collide with the mean over the languages. It is "mul", for several.
UPDATE items SET language = 'mul' WHERE language = 'all';
UPDATE choices SET language = 'mul' WHERE language = 'all';
UPDATE short_answers SET language = 'mul' WHERE language = 'all';
UPDATE confidences SET language = 'mul' WHERE language = 'all';
UPDATE grades SET language = 'mul' WHERE language = 'all';
UPDATE examples SET language = 'mul' WHERE language = 'all';
