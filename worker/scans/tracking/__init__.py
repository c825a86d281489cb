"""From the frames of a video to tracks: cuts, key frames, and following what they show."""
