from pathlib import Path

from setuptools import find_packages, setup

# JetPack ships its own OpenCV, with GStreamer, which pip's would hide, and builds it
# against NumPy 1. Every JetPack kernel has "tegra" in its release name.
JETSON = '"tegra" in platform_release'
JETPACK_6_OR_7 = f'{JETSON} and python_version < "3.13"'
NOT_JETSON = '"tegra" not in platform_release'

setup(
    name="edge",
    version="0.2.0",
    description="An image classifier on a camera that learns which classes its site sees",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.10",
    packages=find_packages(include=["edge", "edge.*"]),
    package_data={"": ["py.typed", "*.html", "*.css", "*.js", "*.sql", "page/*", "page/vendor/*"]},
    entry_points={"console_scripts": ["edge = edge.cli:main"]},
    install_requires=[
        "aiohttp>=3.9",
        "av>=17.0",
        "chardet>=7.0",
        "click>=8.1",
        "httpx>=0.27",
        "jinja2>=3.1",
        "matplotlib>=3.6",
        "natsort>=8.0",
        "numpy>=1.23.2",
        f"numpy<2; {JETPACK_6_OR_7}",
        "onnx>=1.22",  # earlier ones cannot lower a new opset to the 17 of TensorRT 8.6
        "onnxruntime>=1.18",
        f"onnxruntime<1.21; {JETPACK_6_OR_7}",  # later ones abort if a power mode turns cores off
        f"opencv-python-headless>=4.8; {NOT_JETSON}",
        "osqp>=1.0",
        "paho-mqtt>=2.0",
        "pillow>=10.1",
        "pi-heif>=0.18",
        "prometheus-client>=0.17",
        "pydantic>=2.6",
        "pytimeparse2>=1.7",
        "pyyaml>=6.0",
        "scipy>=1.11",
        "tabulate>=0.9",
        "threadpoolctl>=3.1",
        "tqdm>=4.66",
    ],
    extras_require={
        "gpu": ["pycuda>=2024.1.1", f"tensorrt>=8.6; {NOT_JETSON}"],
        "hub": ["sentencepiece>=0.2", "timm>=1.0", "torch>=2.5", "transformers>=4.45"],
        "test": [
            "cvxpy",
            "hypothesis",
            "jsonschema",
            "playwright",
            "pytest",
            "pytest-timeout",
            "pytest-xdist",
            "scikit-learn",
            "statsmodels",
            'tensorrt-rtx; sys_platform == "linux" and platform_machine == "x86_64"',
        ],
        "lint": [
            "import-linter>=2.18",
            "mypy",
            "ruff",
            "types-PyYAML",
            "types-tabulate",
            "types-tqdm",
        ],
    },
)
