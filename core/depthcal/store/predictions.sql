-- The released view: a row per item and layer, under the run's own lens, the options read-out, the
-- geometric mean and the benchmark's own rule. A test holds it equal to what `lenses` reads.

CREATE VIEW predictions AS
WITH listed AS (
    SELECT items.*, runs.layer_numbers, runs.lens, runs."match"
    FROM items JOIN runs USING (run) WHERE listed
), layers AS (
    SELECT run, language, item, subject, prompt, gold, layer_numbers,
        generate_subscripts(logprobs, 1) AS position,
        unnest(logprobs)::DOUBLE[] AS scores,
        unnest(entropy) AS bits
    FROM listed JOIN choices USING (run, language, item, digest)
    WHERE tail = lens AND rotation = 0
), peaks AS (
    SELECT *, list_max(scores) AS peak FROM layers
), weights AS (
    SELECT *, list_position(scores, peak)::INT - 1 AS chosen,
        list_transform(scores, lambda score: exp(score - peak)) AS weights
    FROM peaks
), totals AS (
    SELECT *, list_sum(weights) AS total FROM weights
), generated_answers AS (
    SELECT run, language, item, subject, prompt, answer, accepted[1] AS gold, layer_numbers,
        coalesce(grades.correct, CASE "match" WHEN 'exact' THEN exact WHEN 'prem' THEN prem ELSE unicode END)
            AS is_correct,
        generate_subscripts(token_logprobs, 1) AS position,
        unnest(token_logprobs)::DOUBLE[] AS steps,
        unnest(entropy) AS bits
    FROM listed JOIN short_answers USING (run, language, item, digest)
    LEFT JOIN grades USING (run, language, item, digest, answer)
), stated AS (
    SELECT run, language, item, subject, prompt, layer_numbers,
        generate_subscripts(confidence, 1) AS position,
        unnest(correct) AS is_correct,
        unnest(confidence) AS said
    FROM listed JOIN confidences USING (run, language, item, digest)
)
SELECT run, language, item, layer_numbers[position]::BIGINT AS layer, prompt,
    CASE WHEN chosen < 26 THEN chr(65 + chosen) ELSE (chosen + 1)::VARCHAR END AS answer,
    CASE WHEN gold < 26 THEN chr(65 + gold) ELSE (gold + 1)::VARCHAR END AS gold,
    chosen = totals.gold AS correct, 1 / total AS confidence,
    list_transform(weights, lambda weight: weight / total) AS option_probs, bits AS entropy, subject
FROM totals
UNION ALL
SELECT run, language, item, layer_numbers[position], prompt, answer, gold, is_correct, exp(list_avg(steps)),
    NULL, bits, subject
FROM generated_answers
UNION ALL
SELECT run, language, item, layer_numbers[position], prompt, NULL, NULL, is_correct, said, NULL, NULL, subject
FROM stated;
