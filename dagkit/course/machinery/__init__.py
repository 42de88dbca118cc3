"""What the lessons share: judging an answer, marking a class, and the learner's course folder."""
