"""A sheet as it is used in a course: its solution, the causes of wrong answers, exams and question banks."""
