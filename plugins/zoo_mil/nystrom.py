"""Nyström attention (Xiong et al. 2021), rearranged for speed without changing its answer.

`nystrom_attention.NystromAttention` holds the parameters and defines the result. It pads the
tokens on the left with zeros to a multiple of m landmarks, and computes for each head

    softmax(Q K̃ᵀ) · A⁺ · softmax(Q̃ Kᵀ) · V + conv(V),     A = softmax(Q̃ K̃ᵀ)

where Q̃ and K̃ are the means of m consecutive runs of Q and K, and A⁺ is an iterated
pseudo-inverse. Each step here is exact algebra on that formula.
"""

import torch
from nystrom_attention import NystromAttention
from torch import Tensor
from torch.nn import functional as F


def attend(layer: NystromAttention, tokens: Tensor, legacy: bool = False) -> Tensor:
    """Return the layer's output (n, dim) for one sequence (n, dim).

    `legacy` keeps the first n rows of the padded output, as version 0.0.9 does, not the last.
    """
    count = len(tokens)
    if legacy:
        return attend(layer, _pad(layer, tokens))[:count]
    if count < layer.num_landmarks:
        queries, keys, values = layer.to_qkv(tokens).chunk(3, dim=-1)
        weights = _short_attention(layer, queries, keys) + _convolution_matrix(layer, count)
        return layer.to_out((weights @ _split_heads(layer, values)).transpose(0, 1).flatten(1))
    to_query, to_key, to_value = layer.to_qkv.weight.chunk(3)
    padded = _pad(layer, tokens)
    query_marks, key_marks = _landmarks(layer, padded)
    values = F.linear(padded, to_value)
    # Multiplying from the right, with fused attention, avoids ever holding an n x m matrix.
    keys = _split_heads(layer, F.linear(padded, to_key))
    summary = _fused_attention(query_marks, keys, _split_heads(layer, values))
    del padded, keys
    summary = _invert(_softmax(layer, query_marks, key_marks), summary, layer.pinv_iterations)
    queries = _split_heads(layer, F.linear(tokens, to_query))
    mixed = _fused_attention(queries, key_marks, summary.to(queries.dtype))
    del queries
    return layer.to_out(_convolve(layer, values[-count:]) + mixed.transpose(0, 1).flatten(1))


def attend_first(
    layer: NystromAttention, tokens: Tensor, legacy: bool = False
) -> tuple[Tensor, Tensor]:
    """Return the layer's output (dim,) and attention (heads, n) for the first token alone."""
    count = len(tokens)
    if legacy:
        output, weights = attend_first(layer, _pad(layer, tokens))
        return output, weights[:, -count:]
    to_query, to_key, to_value = layer.to_qkv.weight.chunk(3)
    if count < layer.num_landmarks:
        queries, keys = F.linear(tokens, to_query), F.linear(tokens, to_key)
        weights = _short_attention(layer, queries, keys)[:, 0]
    else:
        padded = _pad(layer, tokens)
        query_marks, key_marks = _landmarks(layer, padded)
        to_marks = _softmax(layer, _split_heads(layer, F.linear(tokens[:1], to_query)), key_marks)
        between_marks = _softmax(layer, query_marks, key_marks)
        mixture = _invert(between_marks.mT, to_marks.mT, layer.pinv_iterations).mT
        keys = _split_heads(layer, F.linear(padded, to_key))
        # The heads are computed in turn, so that only one m x n matrix is held at a time.
        heads = zip(mixture, query_marks, keys, strict=True)
        rows = [share @ _softmax(layer, marks, key) for share, marks, key in heads]
        weights = torch.cat(rows)[:, -count:]
    # For one token, the convolution just adds to the weights a. Taking (a X) Wᵥ avoids forming V.
    kernel = layer.res_conv.weight.flatten(1)
    taps = kernel[:, kernel.shape[1] // 2 :][:, :count]
    pooled = (weights + F.pad(taps, (0, count - taps.shape[1]))) @ tokens
    output = pooled[:, None] @ to_value.unflatten(0, (layer.heads, -1)).mT
    return layer.to_out(output.flatten()), weights


def _short_attention(layer: NystromAttention, queries: Tensor, keys: Tensor) -> Tensor:
    """The attention matrix (heads, n, n) of fewer tokens than landmarks.

    Every token is then its own landmark, so the matrix is A A⁺ A, and the p padding rows are
    identical. They collapse into one row of weight p: with w = (p, 1, 1, ...) and B the distinct
    entries of A, the iteration runs on √w B √w, which has n + 1 rows instead of m.
    """
    count = len(queries)
    with torch.autocast(queries.device.type, enabled=False):
        queries, keys = (_split_heads(layer, _precise(rows)) for rows in (queries, keys))
        logits = F.pad(layer.scale * queries @ keys.mT, (1, 0, 1, 0))
        weight = F.pad(logits.new_ones(count), (1, 0), value=layer.num_landmarks - count)
        distinct = (logits + weight.log()).softmax(dim=-1) / weight
        norm = (distinct @ weight).max() * (weight @ distinct).max()
        matrix = weight.sqrt()[:, None] * distinct * weight.sqrt()
        return matrix[:, 1:] @ _invert(matrix, matrix[..., 1:], layer.pinv_iterations, norm)


def _invert(matrix: Tensor, thin: Tensor, iterations: int, norm: Tensor | None = None) -> Tensor:
    """Compute A⁺ · thin without forming A⁺. Autocast is off, as half precision would diverge.

    The library repeats Z ← p(ZA) Z from Z = Aᵀ / norm, with p(M) = (13 - 15M + 7M² - M³) / 4:
    four m x m products a step. Following M = ZA itself, as M ← p(M) M, takes two.
    """
    with torch.autocast(matrix.device.type, enabled=False):
        if norm is None:  # the maxima are taken over all heads, as the library does
            norm = matrix.sum(dim=-1).max() * matrix.sum(dim=-2).max()
        start = matrix.mT / norm
        product, result = start @ matrix, start @ _precise(thin)
        identity = torch.eye(matrix.shape[-1], dtype=matrix.dtype, device=matrix.device)
        error = identity - product  # with E = I - M, p is I + E + E² + E³/4
        for _ in range(iterations - 1):
            square = error @ error
            once = error @ result
            result = torch.baddbmm(result + once, square, result.add(once, alpha=0.25))
            error = square @ torch.lerp(error, square, 0.25)
        inner = torch.baddbmm(result, error, result, alpha=0.25)
        return torch.baddbmm(result, error, torch.baddbmm(result, error, inner))


def _landmarks(layer: NystromAttention, padded: Tensor) -> tuple[Tensor, Tensor]:
    """Return Q̃ and K̃. Averaging commutes with the projection, so only m rows are projected."""
    means = padded.unflatten(0, (layer.num_landmarks, -1)).mean(dim=1)
    to_query, to_key, _ = layer.to_qkv.weight.chunk(3)
    queries, keys = F.linear(means, to_query), F.linear(means, to_key)
    return _split_heads(layer, queries), _split_heads(layer, keys)


def _convolve(layer: NystromAttention, values: Tensor) -> Tensor:
    """Convolve (n, dim) values with each head's kernel. The depthwise form needs no copy."""
    dim = values.shape[1]
    kernels = layer.res_conv.weight.repeat_interleave(dim // layer.heads, dim=0)
    image = values[None, :, None].permute(0, 3, 1, 2)
    output = F.conv2d(image, kernels, padding=layer.res_conv.padding, groups=dim)
    return output[0, :, :, 0].T


def _convolution_matrix(layer: NystromAttention, count: int) -> Tensor:
    """The same convolution as a banded matrix (heads, n, n), which is quicker for few tokens."""
    kernel = layer.res_conv.weight.flatten(1)
    margin = count - 1 - kernel.shape[1] // 2  # if negative, padding trims the unused taps
    return F.pad(kernel, (margin, margin)).unfold(1, count, 1).flip(1)


def _softmax(layer: NystromAttention, queries: Tensor, keys: Tensor) -> Tensor:
    return _precise((layer.scale * queries) @ keys.mT).softmax(dim=-1)


def _fused_attention(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    # The fused kernels want a batch axis.
    return F.scaled_dot_product_attention(queries[None], keys[None], values[None])[0]


def _pad(layer: NystromAttention, tokens: Tensor) -> Tensor:
    return F.pad(tokens, (0, 0, -len(tokens) % layer.num_landmarks, 0))


def _split_heads(layer: NystromAttention, rows: Tensor) -> Tensor:
    return rows.unflatten(1, (layer.heads, -1)).transpose(0, 1)


def _precise(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))
