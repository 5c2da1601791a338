-- The released view: a row per item and layer, under the run's own lens, the options read-out, the
-- geometric mean and the benchmark's own rule. A test holds it equal to what `lenses` reads.

CREATE OR REPLACE VIEW predictions AS
WITH listed AS (
    SELECT items.*, runs.layer_numbers, runs.lens, runs."match", runs.spec ->> 'orders' AS orders,
        CASE WHEN (runs.spec ->> 'scoring') = 'text' OR (runs.facts ->> 'answers_in_words') = 'true'
            THEN items.options ELSE runs.facts ->> '$.classes[*]' END AS names
    FROM items JOIN runs USING (run) WHERE listed
), layers AS (
    SELECT run, language, item, subject, prompt, gold, names, orders, rotation, layer_numbers,
        generate_subscripts(logprobs, 1) AS position,
        unnest(logprobs)::DOUBLE[] AS scores,
        unnest(entropy) AS bits
    FROM listed JOIN choices USING (run, language, item, digest)
    WHERE tail = lens
), peaks AS (
    SELECT *, list_max(scores) AS peak FROM layers
), weights AS (
    SELECT *, list_transform(scores, lambda score: exp(score - peak)) AS weights FROM peaks
), totals AS (
    SELECT *, list_sum(weights) AS total FROM weights
), per_order AS NOT MATERIALIZED (
    SELECT * EXCLUDE (scores, peak, weights, total), list_transform(weights, lambda weight: weight / total) AS shares
    FROM totals
), all_orders AS (
    SELECT run, language, item, subject, prompt, gold, names, layer_numbers, position,
        arg_min(bits, rotation) AS bits, list(shares) AS each_order
    FROM per_order WHERE orders IS NOT NULL GROUP BY ALL
), means AS (
    SELECT * EXCLUDE (orders, rotation) FROM per_order WHERE orders IS NULL
    UNION ALL BY NAME
    SELECT * EXCLUDE (each_order), list_transform(
        each_order[1], lambda share, nth: list_avg(list_transform(each_order, lambda one: one[nth]))
    ) AS shares
    FROM all_orders
), chosen_options AS (
    SELECT *, list_position(shares, list_max(shares))::INT - 1 AS chosen FROM means
), generated_answers AS (
    SELECT run, language, item, subject, prompt, answer, accepted[1] AS gold, layer_numbers,
        coalesce(grades.correct, CASE "match"
            WHEN 'lenient' THEN lenient WHEN 'exact' THEN exact WHEN 'prem' THEN prem ELSE unicode
        END) AS is_correct,
        generate_subscripts(token_logprobs, 1) AS position,
        unnest(token_logprobs)::DOUBLE[] AS steps,
        unnest(entropy) AS bits
    FROM listed JOIN short_answers USING (run, language, item, digest)
    LEFT JOIN grades USING (run, language, item, digest, answer)
), stated AS (
    SELECT run, language, item, subject, prompt, options AS predicted, accepted[1] AS gold, layer_numbers,
        generate_subscripts(confidence, 1) AS position,
        unnest(correct) AS is_correct,
        unnest(confidence) AS said
    FROM listed JOIN confidences USING (run, language, item, digest)
)
SELECT run, language, item, layer_numbers[position]::BIGINT AS layer, prompt,
    coalesce(names[chosen + 1], CASE WHEN chosen < 26 THEN chr(65 + chosen) ELSE (chosen + 1)::VARCHAR END) AS answer,
    coalesce(names[gold + 1], CASE WHEN gold < 26 THEN chr(65 + gold) ELSE (gold + 1)::VARCHAR END) AS gold,
    chosen = chosen_options.gold AS correct, list_max(shares) AS confidence, shares AS option_probs,
    bits AS entropy, subject
FROM chosen_options
UNION ALL
SELECT run, language, item, layer_numbers[position], prompt, answer, gold, is_correct, exp(list_avg(steps)),
    NULL, bits, subject
FROM generated_answers
UNION ALL
SELECT run, language, item, layer_numbers[position], prompt, predicted[position], gold, is_correct, said,
    NULL, NULL, subject
FROM stated;
