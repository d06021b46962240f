"""Multi-cluster feature scores (Cai, Zhang and He, KDD 2010)."""

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh, splu

from tagsift.arrays import Floats
from tagsift.kernels.lasso import lasso_path_end

# Up to here dense algebra is quicker than the set-up of the sparse kind.
_FEW_ROWS = 300


def multicluster_scores(values: Floats, most: int, clusters: int = 5, neighbours: int = 5) -> Floats:
    """Each column's largest absolute coefficient in sparse fits of the rows' spectral embedding.

    Each fit is LARS-lasso, stopped when `most` columns have entered.
    """
    centred = values - values.mean(axis=0)
    scores = np.zeros(values.shape[1])
    if len(values) < 3 or not centred.any():
        return scores
    embedding, columns = embed(heat_graph(centred, neighbours), clusters), centred.T.copy()
    weights = np.empty(len(columns))
    for target in (embedding - embedding.mean(axis=0)).T.copy():
        lasso_path_end(columns, target, most, weights)
        np.maximum(scores, abs(weights), out=scores)
    return scores


def heat_graph(values: Floats, neighbours: int) -> sparse.csr_array:
    """Join two rows if either is among the other's nearest, with weight exp(-d² / mean d²)."""
    rows, neighbours = len(values), min(neighbours, len(values) - 1)
    if rows <= _FEW_ROWS:
        lengths = np.einsum("ij,ij->i", values, values)
        between = np.maximum(lengths[:, None] + lengths - 2 * values @ values.T, 0) + np.diag(
            np.full(rows, np.inf)
        )
        nearest = np.argpartition(between, neighbours - 1, axis=1)[:, :neighbours]
        squares = np.take_along_axis(between, nearest, axis=1)
    else:
        from sklearn.neighbors import NearestNeighbors

        distances, nearest = NearestNeighbors(n_neighbors=neighbours).fit(values).kneighbors()
        squares = distances**2
    # The floor keeps an outlier attached; a row of weight 0 has no place in the embedding.
    weights = np.maximum(np.exp(-squares / (squares.mean() or 1)), 1e-8)
    starts = np.arange(rows + 1) * neighbours
    graph = sparse.csr_array((weights.ravel(), nearest.ravel(), starts), shape=(rows, rows))
    return graph.maximum(graph.T)


def embed(graph: sparse.csr_array, clusters: int) -> Floats:
    """The smoothest non-constant solutions of L y = λ D y, as columns with yᵀ D y = 1."""
    rows, root = graph.shape[0], np.sqrt(graph.sum(axis=1))
    clusters = min(clusters, rows - 1)
    # Each separate part of the graph gives λ = 0. A solver would return any mixture of those vectors, so
    # they are written down instead: the constant, then the parts from the heaviest down.
    count, part = csgraph.connected_components(graph, connection="strong")
    heaviest = np.argsort(-np.bincount(part, root**2), kind="stable")[: min(count - 1, clusters)]
    known: Floats = np.linalg.qr(root[:, None] * np.column_stack([np.ones(rows), part[:, None] == heaviest]))[
        0
    ]
    if wanted := clusters + 1 - known.shape[1]:
        known = np.column_stack([known, _leading_vectors(graph, root, known, wanted)])
    return np.asarray(known[:, 1:] / root[:, None])


def _leading_vectors(graph: sparse.csr_array, root: Floats, known: Floats, wanted: int) -> Floats:
    rows = len(root)
    if rows <= max(_FEW_ROWS, 2 * wanted + 1):
        deflated = graph.toarray() / np.outer(root, root) - 3 * known @ known.T
        return np.asarray(linalg.eigh(deflated, subset_by_index=(rows - wanted, rows - 1))[1])
    walk = sparse.diags_array(1 / root) @ graph @ sparse.diags_array(1 / root)
    start = np.random.default_rng(0).normal(size=rows)
    try:
        operator = LinearOperator((rows, rows), lambda v: walk @ v - 3 * known @ (known.T @ v), dtype=float)
        return np.asarray(eigsh(operator, wanted, which="LA", v0=start, maxiter=100, tol=1e-9)[1])
    except ArpackNoConvergence:
        # Rows strung along a curve have crowded eigenvalues, but their graph factorises cheaply.
        solve = splu(((1 + 1e-8) * sparse.eye_array(rows) - walk).tocsc()).solve

        def beside_known(v: Floats) -> Floats:
            return v - known @ (known.T @ v)

        operator = LinearOperator((rows, rows), lambda v: beside_known(solve(beside_known(v))), dtype=float)
        return np.asarray(eigsh(operator, wanted, which="LA", v0=start, tol=1e-9)[1])
