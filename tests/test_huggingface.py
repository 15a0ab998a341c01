"""Models of `transformers`, tiny and with random weights, exported with no inputs given."""

import numpy as np
import pytest
import torch
from support import assert_same, check_torch, op_counts, rnd

import onnxport

transformers = pytest.importorskip("transformers")

LAYERS = {"hidden_size": 16, "num_attention_heads": 4, "num_hidden_layers": 2, "intermediate_size": 24}
TEXT = {**LAYERS, "vocab_size": 50, "bos_token_id": 1, "eos_token_id": None, "pad_token_id": 0}
DECODER = {**TEXT, "num_key_value_heads": 2, "initializer_range": 0.5}
TWO_STACKS = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8}
TWO_STACKS |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2}


def build(name, **settings):
    torch.manual_seed(0)
    model_class = getattr(transformers, name)
    return model_class(model_class.config_class(**settings)).eval()


def tokens(*shape):
    return np.random.default_rng(shape).integers(2, 50, shape)


def signature(result):
    return {tensor.name: tensor.shape for tensor in result.inputs}


def assert_agrees(result, model, **inputs):
    with torch.no_grad():
        want = model(**{name: torch.from_numpy(array) for name, array in inputs.items()})
    got = result(**inputs)
    for output, array in zip(result.outputs, got if isinstance(got, tuple) else [got], strict=True):
        assert_same(array, want[output.name].numpy())


def greedy(result, ids, mask, steps):
    """Generation as a user of the file would write it."""
    pasts = [tensor for tensor in result.inputs if tensor.name.startswith("past_key_values")]
    cache = [np.zeros((len(ids), past.shape[1], 0, past.shape[3]), np.float32) for past in pasts]
    new = ids
    for _ in range(steps):
        positions = np.maximum(mask.cumsum(1) - 1, 0)[:, -new.shape[1] :]
        logits, *cache = result(new, mask, positions, *cache)
        new = logits[:, -1:].argmax(-1)
        ids, mask = np.hstack([ids, new]), np.hstack([mask, np.ones_like(new)])
    return ids


@pytest.mark.parametrize(
    ("name", "settings", "opset"),
    [
        ("GPT2LMHeadModel", {**TEXT, "initializer_range": 0.5}, 20),
        ("LlamaForCausalLM", DECODER, 23),
        ("MixtralForCausalLM", {**DECODER, "sliding_window": 4, "num_local_experts": 4}, 20),
    ],
)
def test_decoder_generates_from_an_empty_cache(name, settings, opset):
    model = build(name, **settings)
    result = onnxport.export(model, opset=opset)
    cache = [f"{layer}.{part}" for layer in range(2) for part in ("key", "value")]
    assert list(signature(result))[3:] == [f"past_key_values.{name}" for name in cache]
    assert [tensor.name for tensor in result.outputs] == ["logits", *(f"present.{name}" for name in cache)]
    assert result.outputs[1].shape[2] == signature(result)["attention_mask"][1] == "past_sequence + sequence"
    assert {0, 1} < {probe.sizes["past_sequence"] for probe in result.report.probes if probe.status != "skipped"}
    mask = (np.arange(6) >= np.array([[0], [2], [5]])).astype(np.int64)
    ids = tokens(3, 6) * mask
    want = model.generate(torch.tensor(ids), attention_mask=torch.tensor(mask), max_new_tokens=32, do_sample=False)
    assert len(want.unique()) > 10
    np.testing.assert_array_equal(greedy(result, ids, mask, 32), want.numpy())
    if opset == 23:
        counts = op_counts(result)
        assert [counts[op] for op in ("Attention", "RotaryEmbedding", "RMSNormalization", "Softmax")] == [2, 4, 5, 0]


def test_given_inputs_are_the_files_inputs():
    model = build("GPT2LMHeadModel", **TEXT)
    result = onnxport.export(model, {"input_ids": tokens(2, 5), "output_hidden_states": False})
    assert signature(result) == {"input_ids": ["batch", "sequence"]}
    assert_agrees(result, model, input_ids=tokens(3, 9))
    with pytest.raises(onnxport.UsageError, match=r"past_key_values\.0\.key"):
        onnxport.export(model, {"input_ids": tokens(2, 5), "past_key_values": transformers.DynamicCache()})


def test_folder_keeps_its_head_and_can_be_verified(tmp_path):
    model = build("BertForTokenClassification", **TEXT)
    model.save_pretrained(tmp_path / "bert")
    result = onnxport.export(tmp_path / "bert", path=tmp_path / "bert.onnx")
    ids = tokens(3, 11)
    assert_agrees(result, model, input_ids=ids, attention_mask=(ids > 9) * 1, token_type_ids=ids % 2)
    assert onnxport.verify(tmp_path / "bert", tmp_path / "bert.onnx").ok


def test_loading_notes_what_differs_from_the_checkpoint(tmp_path):
    model = build("BertModel", **TEXT).to(torch.bfloat16)
    model.pooler = None
    model.save_pretrained(tmp_path)
    result = onnxport.export(tmp_path)
    assert result.outputs[0].dtype == "float32"
    assert "loaded in float32" in result.report.notes[0]
    assert "if the model uses them: pooler.dense.bias" in result.report.notes[1]


def test_encoder_and_decoder():
    model = build("T5ForConditionalGeneration", vocab_size=50, d_model=16, d_kv=4, d_ff=8, num_layers=1, num_heads=2)
    ids = tokens(3, 40)
    inputs = {"input_ids": ids, "attention_mask": (ids > 9) * 1, "decoder_input_ids": tokens(3, 1)}
    assert_agrees(onnxport.export(model), model, **inputs)


def test_sound_of_a_fixed_length():
    special = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 1, "decoder_start_token_id": 1}
    model = build("WhisperModel", vocab_size=50, num_mel_bins=6, max_source_positions=10, **TWO_STACKS, **special)
    assert_agrees(onnxport.export(model), model, input_features=rnd(3, 6, 20), decoder_input_ids=tokens(3, 9))


def test_sound_of_any_length():
    convolutions = {"conv_dim": (8, 8), "conv_stride": (20, 16), "conv_kernel": (20, 16)}
    model = build("Wav2Vec2ForCTC", **LAYERS, **convolutions, num_conv_pos_embeddings=4)
    assert_agrees(onnxport.export(model), model, input_values=rnd(3, 1234))


def test_image_size_is_dynamic_where_the_model_allows():
    image = {"image_size": 16, "patch_size": 4}
    fixed, free = build("ViTModel", **LAYERS, **image), build("Dinov2Model", **LAYERS, **image)
    assert signature(onnxport.export(fixed)) == {"pixel_values": ["batch", 3, 16, 16]}
    result = onnxport.export(free)
    for size in ((16, 16), (29, 12)):
        assert_agrees(result, free, pixel_values=rnd(3, 3, *size))


def test_image_size_is_fixed_if_the_code_branches_on_it():
    model = build("SwinModel", image_size=16, patch_size=2, embed_dim=4, depths=[1], num_heads=[1], window_size=4)
    result = onnxport.export(model)
    assert signature(result) == {"pixel_values": ["batch", 3, 16, 16]}
    assert "image size is fixed" in result.report.notes[0]
    assert "modeling_swin.py" in result.report.notes[0]


def test_explicit_axes_get_no_cache(tmp_path):
    model, axes = build("GPT2LMHeadModel", **TEXT), {0: "rows", 1: "tokens"}
    result = onnxport.export(model, path=tmp_path / "gpt2.onnx", dynamic={"input_ids": axes, "attention_mask": axes})
    assert signature(result) == {"input_ids": ["rows", "tokens"], "attention_mask": ["rows", "tokens"]}
    assert onnxport.verify(model, tmp_path / "gpt2.onnx").ok


def test_recurrent_cache_is_left_out_with_a_note():
    model = build("Lfm2ForCausalLM", **DECODER, layer_types=["conv", "full_attention"])
    result = onnxport.export(model)
    assert "has no cache" in result.report.notes[0]
    assert_agrees(result, model, input_ids=tokens(3, 9), attention_mask=np.ones((3, 9), np.int64))


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_narrow_decoder_keeps_its_dtype_and_stores_tied_weights_once(dtype):
    model = build("LlamaForCausalLM", **{**TEXT, "vocab_size": 4000}, tie_word_embeddings=True).to(
        getattr(torch, dtype)
    )
    result = onnxport.export(model)
    assert (result.inputs[-1].dtype, result.outputs[0].dtype) == (dtype, dtype)
    assert result.to_proto().ByteSize() < 1.5 * model.lm_head.weight.nbytes


def test_sequence_is_limited_where_the_code_takes_another_path():
    model = build("M2M100Model", vocab_size=50, max_position_embeddings=40, **TWO_STACKS)
    result = onnxport.export(model)
    assert "'sequence' is limited to 0..40" in " ".join(result.report.notes)
    inputs = {"attention_mask": np.ones((1, 40), np.int64), "decoder_input_ids": tokens(1, 40)}
    assert_agrees(result, model, input_ids=tokens(1, 40), **inputs)
    with pytest.raises(Exception, match=r"must be in 0\.\.40|out of data bounds"):
        result(tokens(1, 41), np.ones((1, 41), np.int64), tokens(1, 3))


def test_image_size_that_the_trace_fixes_is_the_models_own():
    result = onnxport.export(build("MobileNetV1Model", image_size=32, depth_multiplier=0.01, initializer_range=0.5))
    assert signature(result) == {"pixel_values": ["batch", 3, 32, 32]}


def test_mask_with_a_function_of_the_models_own():
    model = build("LlamaModel", **DECODER)

    def masked(x, mask):
        def in_the_same_block(batch, head, query, key):
            return (query // 3 == key // 3) & (mask[batch, key] > 0)

        options = {"or_mask_function": in_the_same_block}
        return transformers.masking_utils.create_causal_mask(model.config, x, mask, None, **options)

    def inputs(*shape):
        return rnd(*shape, 16), (tokens(*shape) > 12).astype(np.int64)

    axes = {0: "batch", 1: "time"}
    check_torch(masked, *inputs(2, 7), more=[inputs(3, 11)], dynamic={0: axes, 1: axes})


def test_eager_experts():
    model = build("MixtralModel", **DECODER, num_local_experts=4, experts_implementation="eager")
    result = onnxport.export(model)
    assert_agrees(result, model, input_ids=tokens(3, 9), attention_mask=np.ones((3, 9), np.int64))
    assert model.config._experts_implementation == "eager"
