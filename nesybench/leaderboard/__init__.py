"""From results files to rankings, tables, figures and a page. See docs/leaderboard.md."""

from nesybench.leaderboard.boards import Board, make_boards
from nesybench.leaderboard.build import build_leaderboard

__all__ = ["Board", "build_leaderboard", "make_boards"]
