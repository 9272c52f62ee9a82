"""What a task's labels can teach: whether they vary, and which classes they can't tell apart."""

from nesybench.audit.report import Audit, audit_task
from nesybench.audit.share import Share
from nesybench.audit.shortcuts import Shortcuts, shortcuts_of

__all__ = ["Audit", "Share", "Shortcuts", "audit_task", "shortcuts_of"]
