import numpy as np
import pytest
import torch
from sklearn.mixture import GaussianMixture

from timbrel.models import gmm

ADDED = 1e-3


def clustered(count, seed):
    random = np.random.default_rng(seed)
    return torch.from_numpy(
        random.normal(size=(count, 5)) + 3 * random.normal(size=(4, 5))[np.arange(count) % 4]
    )


def oracle(start, model, frames, iterations):
    return GaussianMixture(
        start.weights.shape[1],
        covariance_type="diag",
        tol=0,
        reg_covar=ADDED,
        max_iter=iterations,
        weights_init=start.weights[model].numpy(),
        means_init=start.means[model].numpy(),
        precisions_init=1 / start.variances[model].numpy(),
    ).fit(frames.numpy())


@pytest.fixture(params=[2**19, 2**9], ids=["one block", "many blocks"])
def fitted(request, monkeypatch):
    """Groups of unequal lengths, our models of them, and scikit-learn's from the same start."""
    monkeypatch.setitem(gmm.BLOCK_VALUES, "cpu", request.param)
    groups = [clustered(count, seed) for seed, count in enumerate([700, 93, 1501])]
    start = gmm.seeded(groups, 4, 0, ADDED)
    with pytest.warns(match="did not converge"):
        theirs = [oracle(start, model, frames, 12) for model, frames in enumerate(groups)]
    return groups, gmm.fit(groups, start, 12, ADDED), theirs


def test_em_equals_scikit_learn_from_the_same_start(fitted):
    _, ours, theirs = fitted
    for mine, name in ((ours.weights, "weights_"), (ours.means, "means_"), (ours.variances, "covariances_")):
        np.testing.assert_allclose(mine, [getattr(model, name) for model in theirs], atol=1e-8)


def test_segment_scores_equal_scikit_learn(fitted):
    (frames, *_), ours, theirs = fitted
    starts = [0, 50, 600]
    expected = [[model.score(frames[start : start + 100].numpy()) for model in theirs] for start in starts]
    np.testing.assert_allclose(gmm.segment_log_likelihoods(ours, frames, torch.tensor(starts), 100), expected)


def test_statistics_are_posterior_weighted_sums_of_every_column(fitted):
    (frames, *_), ours, theirs = fitted
    weights, wide = torch.linspace(0, 1, len(frames)).double(), torch.cat([frames, frames**3], 1)
    shares = theirs[0].predict_proba(frames.numpy()).T * weights.numpy()
    expected = np.column_stack([shares @ wide.numpy(), shares.sum(1)])
    np.testing.assert_allclose(gmm.statistics(ours, wide, weights), expected, atol=1e-5)


def test_planted_means_are_recovered_whatever_the_scale():
    random = np.random.default_rng(0)
    planted = np.array([[1000.0, 0.001], [1100.0, 0.009]])
    frames = planted[np.arange(4000) % 2] + random.normal(size=(4000, 2)) * [5, 0.0005]
    model = gmm.fit_scaled([torch.tensor(frames, dtype=torch.float32)], 2, 50, ADDED, seed=1)
    np.testing.assert_allclose(np.sort(model.means[0], 0), planted, rtol=0.03)


def test_a_group_with_fewer_frames_than_mixtures_uses_fewer():
    groups = [clustered(count, 0).float() for count in (1, 3, 200)]
    model = gmm.fit_scaled(groups, 8, 5, ADDED, seed=0)
    assert (model.weights > 0).sum(1).tolist() == [1, 3, 8]
    assert gmm.segment_log_likelihoods(model, groups[2], torch.tensor([0]), 200).isfinite().all()


def test_scoring_memory_does_not_grow_with_frames_times_models():
    frames = clustered(20_000, 0).float()
    models = gmm.seeded(frames.split(100), 8, 0, ADDED)
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True
    ) as profile:
        gmm.segment_log_likelihoods(models, frames, torch.tensor([0]), len(frames))
    largest = max(event.cpu_memory_usage for event in profile.events())
    assert 0 < largest < len(frames) * len(models.weights)
