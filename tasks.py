from kernelwright.tasks import namespace

__all__ = ["namespace"]
