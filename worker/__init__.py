"""Recognition: media -> features -> matches -> geometry -> saliency -> scores; and training."""
