"""How well a linear classifier does on embeddings that were learnt without labels."""

from xgnn import ops
from xgnn.spec import Array


def linear_probe(
    train_z: Array,
    train_y: Array,
    test_z: Array,
    test_y: Array,
    solver: str = "lbfgs",
    *args: object,
    **kwargs: object,
) -> float:
    """Fits a logistic regression to the training embeddings, and returns its test accuracy.

    It needs scikit-learn. `solver` and any further arguments go to its `LogisticRegression`.
    """
    try:
        from sklearn.linear_model import LogisticRegression
    except ImportError as error:
        raise ImportError("testing embeddings needs the package scikit-learn") from error
    classifier = LogisticRegression(*args, solver=solver, **kwargs)
    classifier.fit(ops.to_numpy(train_z), ops.to_numpy(train_y))
    return float(classifier.score(ops.to_numpy(test_z), ops.to_numpy(test_y)))
