"""The settings that recognition itself reads. Light to import: the API process builds them too."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    max_bytes: int = 32 * 2**20
    max_pixels: int = 100_000_000
    max_search_pixels: int = 50_000_000
    max_places: int = 2000
    max_seconds: float = 30 * 60
    max_video_seconds: float = 12 * 3600
    max_video_pixels: int = 4096 * 2304
    max_boxes: int = 200
    max_metadata_bytes: int = 16 * 2**10
    max_archive_entries: int = 1_000_000
    max_unpacked_bytes: int = 64 * 2**30
    filter_cache_bytes: int = 512 * 2**20
    search_quality: float = 1.0
    deep_model: str = "facebook/dinov2-small"
    network_model: str = "google/siglip2-base-patch16-224"
    network_crops: int = 48
