"""Runs one OpInfo sample on the GPU and the CPU, and compares all that PyTorch defines of it."""

import torch
from torch.utils._pytree import tree_leaves, tree_map

RTOL, ATOL = 1e-3, 1e-4


class Mismatch(Exception):
    pass


def leaf_on_cpu(value):
    """A copy with the same strides and surroundings, which some operators look at."""
    if isinstance(value, torch.device | str) and str(value).startswith("cuda"):
        return "cpu"
    if not isinstance(value, torch.Tensor):
        return value
    if value.layout != torch.strided or value.is_conj() or value.is_neg():
        return value.detach().to("cpu", copy=True)
    storage = value.untyped_storage()
    copy = storage.cpu() if value.is_cuda else storage.clone()
    place = value.storage_offset(), value.shape, value.stride()
    return torch.empty(0, dtype=value.dtype).set_(copy, *place)


def on_cpu(values):
    return tree_map(leaf_on_cpu, values, is_leaf=lambda value: isinstance(value, torch.Size))


def tensors(values):
    return [each for each in tree_leaves(values) if isinstance(each, torch.Tensor)]


def shapes(_, result):
    return [torch.zeros(each.shape, dtype=each.dtype) for each in tensors(result)]


def layout(args, result):
    return shapes(args, result), result.stride()


def kept_elements(args, result):
    return layout(args, result), result.flatten()[: args[0].numel()]


def gram(vectors):
    return vectors.mH @ vectors


def in_order(values):
    """Along a slanted line, which parts conjugates too."""
    return values.gather(-1, (values.real + 0.37 * values.imag).argsort(-1))


def eigenpairs(args, result):
    values, vectors = result
    residual = args[0].to(vectors.dtype) @ vectors - vectors * values.unsqueeze(-2)
    return in_order(values), residual, vectors.norm(dim=-2)


def symmetric_eigenpairs(_, result):
    values, vectors = result
    return values, vectors * values.unsqueeze(-2) @ vectors.mH, gram(vectors)


def singular_triples(left, values, right):
    rank = values.shape[-1]
    product = left[..., :rank] * values.unsqueeze(-2) @ right[..., :rank].mH
    return values, product, gram(left), gram(right)


def normalised(args, result):
    """The batch's statistics exist only in training."""
    training = next(each for each in args if isinstance(each, bool))
    return result if training else result[0]


# What is defined of a result that is not unique, given the positional arguments.
DEFINED = {
    **dict.fromkeys(["empty", "empty_like", "empty_permuted", "empty_strided"], layout),
    **dict.fromkeys(["new_empty", "new_empty_strided"], layout),
    **dict.fromkeys(["resize_", "resize_as_"], kept_elements),
    **dict.fromkeys(["native_batch_norm", "_native_batch_norm_legit"], normalised),
    "_batch_norm_with_update": lambda _, result: result[:3],  # the last is cuDNN's own
    "linalg.eig": eigenpairs,
    "linalg.eigvals": lambda _, values: in_order(values),
    "linalg.eigh": symmetric_eigenpairs,
    "linalg.svd": lambda _, result: singular_triples(result[0], result[1], result[2].mH),
    "svd": lambda _, result: singular_triples(*result),
}


def eliminate(matrix):
    """LU without pivoting, as lu_factor_ex gives it."""
    packed, rank = matrix.clone(), min(matrix.shape[-2:])
    for i in range(rank):
        rest = slice(i + 1, None)
        packed[..., rest, i] /= packed[..., i, i, None]
        packed[..., rest, rest] -= packed[..., rest, i, None] * packed[..., None, i, rest]
    batch = matrix.shape[:-2]
    pivots = torch.arange(1, rank + 1, dtype=torch.int32).expand(*batch, rank)
    return packed, pivots, torch.zeros(batch, dtype=torch.int32)


UNPIVOTED = {
    "lu": lambda a, _, get_infos: eliminate(a)[: 2 + get_infos],
    "linalg.lu_factor": lambda a, pivot: eliminate(a)[:2],
    "linalg.lu_factor_ex": lambda a, pivot: eliminate(a),
    "linalg.lu": lambda a, pivot: torch.lu_unpack(*eliminate(a)[:2], unpack_pivots=False),
}


def backward_error(args, result):
    """A small pivot magnifies rounding in the factors without bound, but not in their product,
    which must be within a millionth of the sum of its terms' sizes."""
    if result[1].is_floating_point():
        exact, lower, upper = result
    else:
        exact, (_, lower, upper) = result[1:], torch.lu_unpack(*result[:2])
    lower, upper = lower.double(), upper.double()
    error = (lower @ upper - args[0]) / (lower.abs() @ upper.abs())
    return shapes(args, result), exact, lower.triu(), upper.tril(-1), error * (ATOL / 1e-6)


def method(op, args, kwargs):
    """What to run on the CPU, which lacks a few forms, and what to compare of the results."""
    defined = DEFINED.get(op.full_name, lambda _, result: result)
    if op.name in UNPIVOTED and not (args[1] if op.name == "lu" else kwargs["pivot"]):
        return UNPIVOTED[op.name], backward_error
    if op.name.startswith("jiterator"):
        return lambda *args, **kwargs: tree_map(torch.as_tensor, op.ref(*args, **kwargs)), defined
    return op, defined


def without_races(op, args, kwargs):
    """With max_norm, PyTorch finds repeated indices only within a row of them. Two blocks then
    scale the same weights at once, in place."""
    if op.name == "nn.functional.embedding" and kwargs.get("max_norm") is not None:
        return args[0], args[1].flatten(), *args[2:]
    return args


def check(op, sample):
    """Gives "match" or "random", or raises."""
    kwargs = sample.kwargs
    args = without_races(op, (sample.input, *sample.args), kwargs)
    given, (cpu_args, cpu_kwargs) = on_cpu(args), on_cpu((args, kwargs))
    reference, defined = method(op, args, kwargs)
    before = torch.get_rng_state()
    expected = reference(*cpu_args, **cpu_kwargs)
    drew = not torch.equal(before, torch.get_rng_state())
    assert not any(each.is_cuda for each in tensors(expected)), "the reference ran on the GPU"
    actual = op(*args, **kwargs)
    torch.cuda.synchronize()

    defined = shapes if drew else defined
    on_gpu = {"result": defined(given, on_cpu(actual))}
    wanted = {"result": defined(given, expected)}
    if not drew:
        on_gpu["arguments"] = on_cpu(tensors((args, kwargs)))
        wanted["arguments"] = tensors((cpu_args, cpu_kwargs))
    try:
        torch.testing.assert_close(on_gpu, wanted, rtol=RTOL, atol=ATOL, equal_nan=True)
    except AssertionError as error:
        raise Mismatch(str(error)) from None
    return "random" if drew else "match"
