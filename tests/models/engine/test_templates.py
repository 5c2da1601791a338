"""The prompt and a label are exactly the tokens with which a real assistant turn begins.

The templates are model-written, and imitate the turn structure of each family.
"""

import copy
import itertools
import json
import string
from dataclasses import replace

import pytest
import transformers
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers

import tiny
from depthcal.models.engine import loading, tekken
from depthcal.models.engine.chat import ChatTemplate
from depthcal.models.engine.tokens import Encoder
from depthcal.questions import prompts
from depthcal.records.errors import InputError
from depthcal.records.questions import Question


def template(turn, reply="", start=""):
    turns = f"{{% for m in messages %}}{turn}{{% endfor %}}"
    return f"{start}{turns}{{% if add_generation_prompt %}}{reply}{{% endif %}}"


FAMILIES = {
    "chatml": template("<|start|>{{ m.role }}\n{{ m.content }}<|end|>\n", "<|start|>assistant\n"),
    "llama-3": template(
        "<|start|>{{ m.role }}<|message|>\n\n{{ m.content | trim }}<|end|>",
        "<|start|>assistant<|message|>\n\n",
        "<s>",
    ),
    "gemma": template(
        "<|start|>{{ 'model' if m.role == 'assistant' else m.role }}\n{{ m.content | trim }}<|end|>\n",
        "<|start|>model\n",
        "<s>",
    ),
    "mistral-0.3": template(
        "{% if m.role == 'user' %}[INST] {{ m.content }}[/INST]"
        "{% else %} {{ m.content | trim }}</s>{% endif %}",
        start="<s>",
    ),
    "gpt-oss": template(
        "<|start|>{{ m.role }}{% if m.role == 'assistant' %}<|channel|>final{% endif %}"
        "<|message|>{{ m.content }}<|end|>",
        "<|start|>assistant",
    ),
    "qwen-3": template(
        "<|start|>{{ m.role }}\n{% if m.role == 'assistant' and loop.last %}<think>\n\n</think>\n\n"
        "{% endif %}{{ m.content }}<|end|>\n",
        "<|start|>assistant\n<think>\n",
    ),
}
QUESTION = Question(id="1", language="en", text="Why?", options=("x", "y"), gold=1)


def encoded(family, **settings):
    tokenizer = copy.deepcopy(tiny.tokenizer())
    tokenizer.add_tokens(
        ["<|start|>", "<|end|>", "<|channel|>", "<|message|>", "[INST]", "[/INST]"], special_tokens=True
    )
    tokenizer.chat_template = FAMILIES[family]
    prompt = prompts.build(QUESTION, [QUESTION], **settings)
    return tokenizer, prompt, Encoder(tokenizer, tiny.model("llama"), chat=True).encode([prompt])[0]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("own_template", "reply"), [(None, "Answer: B"), ("{question}\n{options}\nIt is (", "It is (B")]
)
def test_the_ids_are_those_of_a_real_turn(family, own_template, reply):
    tokenizer, prompt, item = encoded(family, template=own_template)
    real = tokenizer.apply_chat_template([*prompt.as_messages(), {"role": "assistant", "content": reply}])[
        "input_ids"
    ]
    ours = [*item.decoder, *item.labels[1]]
    assert ours == real[: len(ours)] and tokenizer.decode(ours).endswith(reply)


def rendered(source, prompt=None, **changes):
    prompt = prompt or prompts.build(QUESTION)
    return ChatTemplate(tiny.tokenizer(chat=source)).render(replace(prompt, **changes))


def test_a_released_run_keeps_its_cue_after_the_generation_prompt():
    first_wording = prompts.build(QUESTION, wording=1)
    assert rendered(FAMILIES["gpt-oss"], first_wording, rendering=None).endswith("<|start|>assistantAnswer:")
    assert rendered(FAMILIES["gpt-oss"]).endswith("<|start|>assistant<|channel|>final<|message|>Answer:")


def replying(reply, turn=""):
    """A template whose generation prompt ends with `reply`, and whose last real turn starts with `turn`."""
    last = f"{{% if m.role == 'assistant' and loop.last %}}{turn}{{% endif %}}"
    return template(f"<{{{{ m.role }}}}>{last}{{{{ m.content }}}}<end>", f"<assistant>{reply}")


IF_THOUGHT = "{% if m.reasoning_content %}<plan>{{ m.reasoning_content }}<planned>{% endif %}"
THINKERS = {
    "nemotron": (replying("<think>\n", turn="<think>{{ '\n' }}"), "<think>\n\n</think>\n\n"),
    "deepseek-r1-distill": (replying("<think>\n"), "<think>\n\n</think>\n\n"),
    "qwq": (replying("<think>\n{% if not enable_thinking %}</think>{% endif %}"), "<think>\n</think>"),
    "gemma-4": (replying("<|channel>thought\n<channel|>"), "<|channel>thought\n<channel|>"),
    "deepseek-v3.2": (replying("<think></think>", turn="</think>"), "<think></think>"),
    "command-r7b": (replying("<plan><planned>", turn="<plain>"), "<plan><planned><plain>"),
    "tags of its own": (replying("<plan>", turn=f"{IF_THOUGHT}<text>"), "<plan><planned><text>"),
}


@pytest.mark.parametrize("family", THINKERS)
def test_the_cue_follows_the_generation_prompt_s_think_block_once_it_is_closed(family):
    source, block = THINKERS[family]
    prompt = prompts.build(QUESTION)
    assert rendered(source) == f"<user>{prompt.question}<end><assistant>{block}Answer:"
    assert not ChatTemplate(tiny.tokenizer(chat=source)).renders_as_first_released(prompt)


def test_the_cue_does_not_follow_words_that_begin_a_thought():
    assert rendered(replying("My reasoning:\n")).endswith("<end><assistant>Answer:")


@pytest.mark.parametrize("family", FAMILIES)
def test_other_templates_are_rendered_as_they_were_released(family):
    prompt = prompts.build(QUESTION, [QUESTION], system="Be brief.")
    assert rendered(FAMILIES[family], prompt) == rendered(FAMILIES[family], prompt, rendering=None)


MISTRAL = template(
    "{% if m.role == 'user' %}[INST]{% if loop.last and messages[0].role == 'system' %}"
    "{{ messages[0].content }}|{% endif %}{{ m.content }}[/INST]"
    "{% elif m.role == 'assistant' %}{{ m.content }}</s>{% endif %}"
)
IGNORES_SYSTEM = template("{% if m.role != 'system' %}({{ m.content }}){% endif %}")
WITH_ALL = {"system": "Be brief.", "examples": (("One?", "Answer: A"),), "question": "Two?"}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (MISTRAL, "[INST]One?[/INST]Answer: A</s>[INST]Be brief.|Two?[/INST]Answer:"),
        (IGNORES_SYSTEM, "(Be brief.\n\nOne?)(Answer: A)(Two?)(Answer:"),
    ],
)
def test_the_system_prompt_is_always_seen(source, expected):
    assert rendered(source, **WITH_ALL) == expected
    assert "Be brief." not in rendered(source, **WITH_ALL, rendering=None)


def test_a_template_that_drops_the_solved_examples_is_refused():
    last_only = "{{ messages[-1].content }}>"
    assert rendered(last_only, question="Two?") == "Two?>Answer:"
    with pytest.raises(InputError, match=r"leaves out earlier turns.*`chat=False`"):
        rendered(last_only, **WITH_ALL)


def mistral_tokenizer(folder, third_token):
    """A tokenizer that is large enough for Transformers to warn of it, and lacks Tekken's pattern."""
    filler = map("".join, itertools.product(string.ascii_lowercase[:18], repeat=4))
    tokens = ["<unk>", "<s>", "</s>", third_token, *sorted(pre_tokenizers.ByteLevel.alphabet()), "12", "eB"]
    vocabulary = {token: index for index, token in enumerate([*tokens, *filler])}
    core = Tokenizer(models.BPE(vocabulary, [("1", "2"), ("e", "B")]))
    words = pre_tokenizers.Split(Regex(r" ?\p{L}+|\p{N}{1,3}|\s+|."), "isolated")
    core.pre_tokenizer = pre_tokenizers.Sequence([words, pre_tokenizers.ByteLevel(False, use_regex=False)])
    core.decoder = decoders.ByteLevel()
    transformers.PreTrainedTokenizerFast(tokenizer_object=core).save_pretrained(folder)
    (folder / "config.json").write_text(
        json.dumps({"model_type": "mistral", "transformers_version": "4.50.0"})
    )
    return loading.load_tokenizer(folder, "mistral")


def test_mistral_s_tokenizer_splits_as_transformers_own_fix_does(tmp_path):
    saved, text = mistral_tokenizer(tmp_path, "[INST]"), "eBay sold 12."
    fixed = transformers.AutoTokenizer.from_pretrained(tmp_path, fix_mistral_regex=True)
    ours = tekken.corrected(saved)
    assert ours(text).input_ids == fixed(text).input_ids != saved(text).input_ids
    assert tekken.corrected(ours) is ours and not tekken.is_suspect(ours)


def test_another_tokenizer_of_a_mistral_model_is_kept_and_suspected(tmp_path):
    saved = mistral_tokenizer(tmp_path, "<other>")
    assert tekken.corrected(saved) is saved and tekken.is_suspect(saved)
