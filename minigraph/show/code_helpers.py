"""The few functions that NumPy lacks, as the printed code defines them."""

HELPERS = {
    "sigmoid": """
def sigmoid(z):
    return np.exp(np.minimum(z, 0)) / (1 + np.exp(-np.abs(z)))  # neither exp can overflow
""",
    "softmax": """
def softmax(z, axis=None):
    terms = np.exp(z - np.max(z, axis, keepdims=True))
    return terms / np.sum(terms, axis, keepdims=True)
""",
    "logsumexp": """
def logsumexp(z, axis=None, keepdims=False):
    return np.logaddexp.reduce(z, axis, keepdims=keepdims)
""",
    "log_softmax": """
def log_softmax(z, axis=None):
    gaps = z - np.max(z, axis, keepdims=True)
    return gaps - np.logaddexp.reduce(gaps, axis, keepdims=True)
""",
    "scatter": """
def scatter(values, index, shape):
    out = np.zeros(shape)
    np.add.at(out, index, values)  # an entry that is picked twice gets both values
    return out
""",
}
