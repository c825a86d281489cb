"""The steps of training: examples -> vectors -> linear weights -> calibration and figures."""
