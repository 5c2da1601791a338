"""The prompt and a label are exactly the tokens with which a real assistant turn begins.

The templates are model-written, and imitate the turn structure of each family.
"""

import copy

import pytest

import tiny
from depthcal.models.engine.tokens import Encoder
from depthcal.questions import prompts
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


def test_a_released_run_keeps_its_cue_after_the_generation_prompt():
    assert encoded("gpt-oss", wording=1)[2].text.endswith("<|start|>assistantAnswer:")
    assert encoded("gpt-oss")[2].text.endswith("<|start|>assistant<|channel|>final<|message|>Answer:")
