"""The one fitter: design matrix, fit, covariance and contrast."""
