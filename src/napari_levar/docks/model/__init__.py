"""The AR model dock: order selection, the coefficients, and the residuals."""
