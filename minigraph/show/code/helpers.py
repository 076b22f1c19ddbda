"""The few functions that NumPy lacks, as the printed code defines them."""

from ...ops.special.bessels import TINY
from ...ops.special.gammas import LARGE, TINY_STEP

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
    "balance": """
def balance(g, p, axis=None):
    is_large = p > 0.75  # there 1 - p loses its digits. But g adds up to 0, so its other entries give that one
    return np.where(is_large, -np.sum(np.where(is_large, 0, g), axis, keepdims=True), g)
""",
    "safe_product": """
def safe_product(*powers):
    mantissa, exponent = 1, 0  # of the product of each x ** n, which alone may not fit in a float
    for x, n in powers:
        m, e = np.frexp(x)
        mantissa, carry = np.frexp(mantissa * m ** n)
        exponent = exponent + e * n + carry
    return np.ldexp(mantissa, exponent)
""",
    "refusing_underflow": """
def refusing_underflow(function, always=False):
    rng = np.random.default_rng(0)

    def nudge(g, *factors):  # by about what an underflow can lose, and at random so that no two nudges cancel
        lost = np.prod([5e-324, *(np.max(np.abs(x), initial=1, where=np.isfinite(x)) for x in factors)])
        return g + lost * rng.integers(1, 100, np.shape(g))

    @functools.wraps(function)
    def checked(*args, **options):
        underflows = []
        with np.errstate(under="call", call=lambda *report: underflows.append(report)):
            value, gradients = function(*args, **options)
        nudged = function(*args, **options, nudge=nudge)[1] if underflows or always else gradients
        if not all(np.allclose(nudged[x], g, 1e-9, 1e-240, equal_nan=True) for x, g in gradients.items()):
            raise FloatingPointError("A gradient underflowed on the way back. For these numbers, use grad.")
        return value, gradients

    return checked
""",
    "onehot": """
def onehot(labels, classes):
    out = np.zeros((len(labels), classes))
    out[np.arange(len(labels)), labels] = 1
    return out
""",
    "half_tril": """
def half_tril(M):
    n = M.shape[-1]
    return M * (np.tri(n) - np.eye(n) / 2)
""",
    "fold_lower": """
def fold_lower(M):
    return np.tril(M) + np.triu(M, 1).swapaxes(-1, -2)  # only the lower triangle was read
""",
    "inverse_gaps": """
def inverse_gaps(w):
    gaps = w[..., None, :] - w[..., None]
    is_tied = np.abs(gaps) <= 16 * np.finfo(float).eps * np.max(np.abs(w), -1)[..., None, None]
    return 1 / np.where(is_tied, np.inf, gaps)
""",
    "cofactors": """
def cofactors(A):
    U, s, Vh = np.linalg.svd(A)  # det(A) * inv(A).T would fail where A is singular
    others = np.prod(np.where(np.eye(s.shape[-1], dtype=bool), 1, s[..., None, :]), -1)
    return np.linalg.det(U @ Vh)[..., None, None] * (U * others[..., None, :]) @ Vh
""",
    "digamma_rise": f"""
@np.errstate(all="ignore")
def digamma_rise(a, b):
    usual = scipy.special.digamma(a + b) - scipy.special.digamma(a)  # whose terms cancel if a is large, or b tiny
    x = a + 1 + b / 2
    trigamma = scipy.special.polygamma(1, np.maximum(x, 1 - x))  # SciPy's takes as many steps as x is below 0
    trigamma = np.where(x < 0.5, (np.pi / np.sin(np.pi * (x - np.rint(x)))) ** 2 - trigamma, trigamma)
    by_midpoint = np.divide(b, a) / (a + b) + b * trigamma
    usual = np.where(np.abs(b) < {TINY_STEP} * np.where(a > 0, a, np.abs(a - np.rint(a))), by_midpoint, usual)
    return np.where((a > {LARGE}) & (a + b > {LARGE}), np.log1p(np.divide(b, a - 0.5)), usual)
""",
    "first_kind": f"""
@np.errstate(divide="ignore", over="ignore", invalid="ignore")
def first_kind(bessel, n, x):
    usual, tiny = bessel(n, x), {TINY}  # near 0 that underflows too soon, so it is continued as a power
    size = np.clip(np.abs(x), 5e-324, tiny) / tiny
    continued = bessel(n, tiny * np.sign(x)) * size ** np.where(np.rint(n) == n, np.abs(n), n)
    return np.where((usual == 0) & (np.abs(x) < tiny), continued, usual)
""",
    "gamma_log_density": f"""
@np.errstate(all="ignore")
def gamma_log_density(a, x):
    usual = scipy.special.xlogy(a - 1, x) - x - scipy.special.gammaln(a)  # whose terms cancel if a is large
    by_stirling = (a - 1) * np.log1p((x - a) / a) - (x - a) - np.log(2 * np.pi * a) / 2 - 1 / (12 * a)
    return np.where((a > {LARGE}) & (np.abs(x - a) < a / 2), by_stirling, usual)
""",
    "scatter": """
def scatter(values, index, shape):
    out = np.zeros(shape)
    np.add.at(out, index, values)  # an entry that is picked twice gets both values
    return out
""",
}
